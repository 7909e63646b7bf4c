"""With dtype, torch's quantized tensors load as what their dequantize() gives, bit for bit."""

import pytest
import torch

import statekit

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # torch deprecates these tensors.


def quantized_tensors():
    generator = torch.Generator().manual_seed(0)
    dense = torch.randn(4, 6, 10, 12, generator=generator)
    tensors = {
        str(dtype): torch.quantize_per_tensor(dense, 0.037, 1, dtype)
        for dtype in (torch.qint8, torch.quint8, torch.qint32, torch.quint4x2, torch.quint2x4)
    }
    tensors["wide"] = torch.quantize_per_tensor(dense, 1e-8, 12345, torch.qint32)
    tensors["view"] = tensors["torch.qint8"][1:].transpose(1, 3)
    tensors["empty"] = torch.quantize_per_tensor(dense[:0], 0.1, 0, torch.qint8)
    for axis, size in enumerate(dense.shape):
        scales = torch.rand(size, generator=generator, dtype=torch.float64) / 10 + 0.01
        zeros = torch.randint(0, 4, (size,), generator=generator)
        tensors[f"axis {axis}"] = torch.quantize_per_channel(
            dense, scales, zeros, axis, torch.qint8
        )
        for dtype in torch.quint8, torch.quint4x2:
            tensors[f"axis {axis} {dtype}"] = torch.quantize_per_channel(
                dense, scales.float(), zeros + 0.3, axis, dtype
            )
    return {name.replace(".", " "): tensor for name, tensor in tensors.items()}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("name", "save"), [("m.pt", torch.save), ("m.sk", None)])
def test_quantized_tensors_are_dequantized(tmp_path, name, save, dtype):
    tensors, path = quantized_tensors(), tmp_path / name
    save(tensors, path) if save else statekit.save(path, tensors)
    loaded = statekit.load(path, dtype=dtype, tensors="torch")
    with statekit.open(path, dtype=dtype, tensors="torch") as checkpoint:
        for key, tensor in tensors.items():
            wanted = tensor.dequantize().to(dtype)
            for found in loaded[key], checkpoint[key]:
                torch.testing.assert_close(found, wanted, rtol=0, atol=0, msg=key)
