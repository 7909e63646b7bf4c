"""Tensors to and from the real torch."""

import gc
import mmap
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from random_torch import DTYPES

from statekit import ConversionError, DType, EncodeError, LossWarning, Tensor, dumps, loads


@pytest.mark.parametrize("dtype", DType)
def test_every_dtype_is_exchanged_in_place(dtype):
    source = torch.tensor([[1, 2, 4], [8, 16, 32]]).to(DTYPES[dtype]).T
    tensor = Tensor(source)
    assert (tensor.dtype, tensor.shape, tensor.strides) == (dtype, (3, 2), (1, 3))
    assert tensor.tolist() == source.tolist()
    assert tensor.to(source.dtype) == tensor
    for back in tensor.torch(), torch.from_dlpack(tensor):
        assert (back.dtype, back.data_ptr()) == (source.dtype, source.data_ptr())
        assert back.tolist() == source.tolist()


@pytest.mark.parametrize(
    "source",
    [
        torch.tensor(2.5),
        torch.empty(0),
        torch.empty(2, 0, 3),
        torch.arange(3).expand(4, 3),
        torch.arange(24).reshape(4, 6)[1:, ::2],
        torch.tensor([1 + 2j, 3 - 4j]).conj(),
        torch.tensor([1 + 2j, 3 - 4j]).conj().imag,
        torch.ones(2, requires_grad=True) * 2,
        torch.nn.Parameter(torch.ones(2)),
        torch.frombuffer(bytearray(range(9)), dtype=torch.int32, offset=1),
    ],
    ids=lambda source: str(tuple(source.shape)),
)
def test_values_survive(source):
    tensor = Tensor(source)
    assert tensor.shape == source.shape
    assert tensor.tolist() == tensor.torch().tolist() == tensor.numpy().tolist() == source.tolist()


def test_writes_show_on_both_sides_and_memory_outlives_its_source():
    parameter = torch.nn.Parameter(torch.zeros(1000))
    tensor = Tensor(parameter)
    tensor.numpy()[0] = 1
    assert parameter[0] == 1
    assert tensor.shares_storage(parameter[500:])
    back = tensor.torch()
    del parameter, tensor
    gc.collect()
    assert back.sum() == 1


def test_memory_outlives_the_conversion_of_a_frozen_module():
    module = torch.nn.Linear(1000, 1000).requires_grad_(False)
    tensor, expected = Tensor(module.weight), Tensor(module.weight.clone())
    storage = torch.multiprocessing.reductions.StorageWeakRef(module.weight.untyped_storage())
    module.half()
    assert not storage.expired()
    assert tensor == expected


@pytest.mark.parametrize("export", [Tensor.torch, torch.from_dlpack])
def test_what_would_crash_torch_is_copied(export, tmp_path):
    assert export(Tensor(np.arange(3)[::-1])).tolist() == [2, 1, 0]
    (tmp_path / "zeros").write_bytes(bytes(16))
    with open(tmp_path / "zeros", "rb") as file:
        mapped = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.float32)
    assert export(Tensor(mapped)).add_(1).tolist() == [1] * 4
    assert mapped.tolist() == [0] * 4


@pytest.mark.parametrize("export", [Tensor.torch, torch.from_dlpack])
def test_complex_numbers_are_aligned_as_torch_wants(export):
    halfway = np.arange(5.0)[1:].view(np.complex128)
    assert export(Tensor(halfway)).data_ptr() % 16 == 0


def test_a_tensor_on_another_gpu_than_the_current_one_is_saved(monkeypatch):
    class Elsewhere(torch.Tensor):
        is_cpu = False
        device = torch.device("cuda", 1)

    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    assert loads(dumps(torch.ones(2).as_subclass(Elsewhere))).tolist() == [1, 1]


def test_a_consumers_stream_reaches_torch_under_the_tensors_device():
    code = """
import contextlib, torch, statekit
from dlpack_mock import Producer

@contextlib.contextmanager
def device_of(tensor):
    print("enter")
    yield
    print("leave")

gpu = Producer(device_type=2)
torch.utils.dlpack.to_dlpack = lambda tensor: gpu.__dlpack__(max_version=(1, 0))
torch.cuda.device_of = device_of
torch.Tensor.__dlpack__ = lambda self, stream: print(stream)
tensor = statekit.Tensor(torch.ones(3))
for stream in 7, -1, None:
    tensor.__dlpack__(stream=stream)
del tensor
"""
    # A process of its own, as statekit looks `to_dlpack` up once.
    mocks = Path(__file__).parents[1] / "python"
    shown = subprocess.check_output([sys.executable, "-Bc", code], cwd=mocks, text=True)
    assert shown.split() == ["enter", "7", "leave", "enter", "None", "leave"]


def freed(start=0, kept=0):
    tensor = torch.ones(4)[start:]
    tensor.untyped_storage().resize_(kept)
    return tensor


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: torch.eye(2).to_sparse(), "sparse"),
        (lambda: torch.nested.nested_tensor([torch.ones(1), torch.ones(2)]), "nested"),
        (lambda: torch.empty(2, device="meta"), "meta"),
        (lambda: torch.empty(2, dtype=torch.complex32), "complex32"),
        (lambda: torch.masked.masked_tensor(torch.ones(1), torch.tensor([True])), "MaskedTensor"),
        (torch.nn.UninitializedParameter, "UninitializedParameter"),
        (freed, "not allocated"),
        (lambda: freed(start=2), "storage of 16 bytes, found 0"),
        (lambda: freed(start=2, kept=12), "storage of 16 bytes, found 12"),
    ],
)
def test_what_has_no_plain_memory_is_refused(make, message):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        source = make()
    with pytest.raises(ConversionError, match=message):
        Tensor(source)


def test_a_subclass_is_reported_as_a_loss_and_a_parameter_is_not():
    class Mask(torch.Tensor):
        pass

    state = {"mask": torch.ones(2).as_subclass(Mask)}
    with pytest.warns(LossWarning, match=r"mask\.__class__"):
        assert type(loads(dumps(state), "torch")["mask"]) is torch.Tensor
    with pytest.raises(EncodeError, match=r"mask\.__class__"):
        dumps(state, strict=True)
    plain = [torch.nn.Parameter(torch.ones(2)), torch.nn.Buffer(torch.ones(2))]
    assert len(loads(dumps(plain, strict=True))) == 2
