"""Sparse and quantized tensors save and load, and those of torch's files are rebuilt with care."""

import warnings

import pytest
import torch

import statekit

pytestmark = [
    pytest.mark.filterwarnings("error::statekit.LossWarning"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning"),
]

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    GRID = torch.arange(16.0).reshape(4, 4).tril()
    SCALES = torch.tensor([0.5, 1, 2, 3])
    TENSORS = {
        "coo": GRID.to_sparse(),
        "uncoalesced": torch.sparse_coo_tensor([[1, 1]], [[1.0], [2.0]], (2**40, 1)),
        "empty": torch.zeros(2, 2).to_sparse(),
        "csr": GRID.bfloat16().to_sparse_csr(),
        "csc": torch.stack([GRID, GRID]).to_sparse_csc(),
        "bsr": GRID.to_sparse_bsr((2, 2)),
        "bsc": GRID.to_sparse_bsc((2, 1)),
        "qint8": torch.quantize_per_tensor(GRID, 0.1, -2, torch.qint8),
        "view": torch.quantize_per_tensor(GRID, 0.1, 2, torch.qint32)[1:],
        "packed": torch.quantize_per_tensor(GRID, 1.0, 0, torch.quint4x2),
        "channels": torch.quantize_per_channel(GRID, SCALES, torch.arange(4), 1, torch.quint8),
        "float_zeros": torch.quantize_per_channel(GRID, SCALES, SCALES + 1, 0, torch.quint8),
    }
CONSTANTS = [torch.qint8, torch.quint2x4, torch.per_channel_symmetric]


def facts(tensor):
    if tensor.is_quantized:
        parts = tensor.qscheme(), tensor.stride(), tensor.int_repr(), tensor.dequantize()
    elif tensor.is_sparse:
        parts = tensor.is_coalesced(), tensor._indices(), tensor._values()
    else:
        parts = tensor.values(), tensor.to_dense()
    listed = [part.tolist() if torch.is_tensor(part) else part for part in parts]
    return tensor.layout, tensor.dtype, tensor.shape, listed


def assert_is_whole(state):
    assert {name: facts(state[name]) for name in TENSORS} == {
        name: facts(tensor) for name, tensor in TENSORS.items()
    }
    assert state["constants"] == CONSTANTS


@pytest.mark.parametrize("suffix", ["sk", "pt"])
def test_they_load_as_they_were_saved(tmp_path, suffix):
    statekit.save(tmp_path / f"a.{suffix}", {**TENSORS, "constants": CONSTANTS})
    assert_is_whole(statekit.load(tmp_path / f"a.{suffix}", "torch", rebuild=suffix == "pt"))
    if suffix == "pt":
        assert_is_whole(torch.load(tmp_path / "a.pt", weights_only=True))


@pytest.mark.parametrize("tensors", ["statekit", "torch"])
@pytest.mark.parametrize("suffix", ["sk", "pt", "pkl"])
def test_a_file_of_torchs_survives_load_and_save(tmp_path, suffix, tensors):
    torch.save({**TENSORS, "constants": CONSTANTS}, tmp_path / "torch.pt")
    assert_is_whole(statekit.load(tmp_path / "torch.pt", tensors, rebuild=True))
    statekit.save(tmp_path / f"a.{suffix}", statekit.load(tmp_path / "torch.pt", tensors))
    assert_is_whole(statekit.load(tmp_path / f"a.{suffix}", tensors, rebuild=True))


@pytest.mark.parametrize("suffix", ["sk", "pt"])
def test_a_quantized_tensor_keeps_its_layout(tmp_path, suffix):
    statekit.save(tmp_path / f"a.{suffix}", tensor := TENSORS["qint8"].t())
    assert facts(statekit.load(tmp_path / f"a.{suffix}", "torch", rebuild=True)) == facts(tensor)


@pytest.mark.parametrize("save", [lambda path, state: torch.save(state, path), statekit.save])
@pytest.mark.parametrize("suffix", ["sk", "pt"])
def test_a_dynamically_quantized_model_takes_its_state(tmp_path, suffix, save):
    def make():
        layers = torch.nn.Linear(4, 3), torch.nn.ReLU(), torch.nn.Linear(3, 2)
        return torch.ao.quantization.quantize_dynamic(torch.nn.Sequential(*layers))

    model, fresh = make(), make()
    save(tmp_path / f"a.{suffix}", model.state_dict())
    fresh.load_state_dict(statekit.load(tmp_path / f"a.{suffix}", "torch", rebuild=True))
    assert torch.equal(fresh(GRID), model(GRID))


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("coo", {"shape": (2, 2)}),
        ("coo", {"indices": torch.zeros(2, 9, dtype=torch.int64)}),  # It claims to be coalesced.
        ("coo", {"indices": torch.zeros(2, 9)}),
        ("coo", {"indices": torch.tensor(0).expand(2, 2**22), "is_coalesced": False}),
        ("coo", {"values": [1.0] * 9}),
        ("csr", {"crow_indices": torch.tensor([0, 2**40, 2**41, 5, 9])}),
        ("csr", {"col_indices": torch.full((9,), 7)}),
        ("csr", {"col_indices": torch.tensor(0)}),
        ("qint8", {"shape": (400, 400)}),
        ("qint8", {"dtype": "qint32"}),
        ("qint8", {"dtype": "load"}),
        ("qint8", {"scale": SCALES}),
        ("packed", {"shape": (400, 400), "strides": (400, 1)}),
        ("channels", {"axis": 2}),
        ("channels", {"scale": SCALES[:2]}),
    ],
)
def test_a_malformed_record_is_refused(tmp_path, name, changes):
    torch.save(TENSORS[name], tmp_path / "a.pt")
    record = statekit.load(tmp_path / "a.pt")
    vars(record).update(changes)
    with pytest.raises(statekit.ConversionError, match="^w: .*cannot rebuild a torch"):
        statekit.loads(statekit.dumps({"w": record}), rebuild=True)
