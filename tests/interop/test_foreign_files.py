"""Files of torch and of pickle survive being loaded, edited and saved."""

import argparse
import collections
import datetime
import decimal
import pathlib
import pickle
import types
import uuid
import zoneinfo

import numpy as np
import pytest
import torch

import statekit

pytestmark = pytest.mark.filterwarnings("ignore")

FORMATS = {
    "pt": (torch.save, lambda path: torch.load(path, weights_only=False)),
    "pkl": (
        lambda state, path: path.write_bytes(pickle.dumps(state)),
        lambda path: pickle.loads(path.read_bytes()),
    ),
}


@pytest.fixture(params=FORMATS)
def path(request, tmp_path):
    return tmp_path / f"state.{request.param}"


def resaved(path, value, **options):
    """`value` after its own library has written it, statekit again, and its library has read it."""
    write, read = FORMATS[path.suffix[1:]]
    write({"epoch": 1, "value": value}, path)
    state = statekit.load(path, **options)
    state["epoch"] = 2
    statekit.save(path, state, durable=False, strict=True)
    found = read(path)
    assert found["epoch"] == 2
    return found["value"]


ZONE = datetime.timezone(datetime.timedelta(hours=-3), "here")
WELL_KNOWN = [
    pathlib.Path("/data/x"),
    pathlib.Path(),
    pathlib.Path("caf\udce9"),
    pathlib.PureWindowsPath("c:/data"),
    datetime.date(2020, 2, 29),
    datetime.time(1, 2, 3, 4, ZONE),
    datetime.datetime(2020, 1, 2, 3, 4, 5, 6),
    datetime.datetime(2020, 1, 2, tzinfo=zoneinfo.ZoneInfo("Europe/Paris")),
    datetime.timedelta(-1, 2, 3),
    *map(decimal.Decimal, ["-1.50", "1E+30", "-Infinity", "sNaN12"]),
    uuid.UUID(int=2**128 - 1),
    uuid.UUID(int=5, is_safe=uuid.SafeUUID.unsafe),
    range(2**70, 0, -3),
    argparse.Namespace(),
    argparse.Namespace(out=pathlib.Path("a"), inner=types.SimpleNamespace(sizes=[1])),
    {pathlib.Path("a"): 1, uuid.UUID(int=1): [2], (datetime.date.min, 1): {datetime.date.max}},
    collections.OrderedDict(b=collections.Counter([3, 3]), a=1),
    np.datetime64("2020-01-02"),
    np.datetime64("NaT"),
    np.array([[1, 2]], "timedelta64[15m]"),
    torch.qint8,
    torch.per_channel_affine,
    torch.complex32,
]


def test_well_known_objects_are_written_back(path):
    assert repr(resaved(path, WELL_KNOWN)) == repr(WELL_KNOWN)


def test_an_object_that_is_held_twice_stays_one(path):
    first, second = resaved(path, [argparse.Namespace(a=1)] * 2)
    assert first is second


def test_a_state_dict_keeps_its_metadata(tmp_path):
    state = torch.nn.BatchNorm1d(2).state_dict()
    path = tmp_path / "a.pt"
    resaved(path, [state, collections.Counter([3, 3])])
    found, counter = torch.load(path, weights_only=True)["value"]
    assert (type(found), found._metadata) == (collections.OrderedDict, {"": {"version": 2}})
    assert (type(counter), counter) == (collections.Counter, {3: 2})


def special_tensors():
    dense = torch.eye(4)[:, [1, 0, 3, 2]] * torch.arange(1, 5)
    scales, zeros = torch.tensor([0.5, 0.25, 1, 2]), torch.tensor([1, 2, 0, 3])
    image = torch.arange(24.0).view(1, 2, 3, 4).to(memory_format=torch.channels_last)
    return [
        dense.to_sparse(),
        dense.bfloat16().to_sparse(),
        torch.sparse_coo_tensor([[0, 0]], [1, 2], (3,)),
        dense.to_sparse_csr(),
        dense.to_sparse_bsc((2, 2)),
        *(torch.quantize_per_tensor(dense, 0.5, 1, t) for t in (torch.qint32, torch.quint4x2)),
        torch.quantize_per_tensor(dense, 0.5, 1, torch.qint8)[1:],
        torch.quantize_per_channel(dense, scales, zeros, 1, torch.quint8),
        torch.quantize_per_channel(dense, scales, zeros.float(), 0, torch.quint8),
        torch.nested.nested_tensor([dense[0], dense[1, :2]]),
        torch.empty(2, 3, dtype=torch.int16, device="meta"),
        dense.to(torch.complex32),
        torch.quantize_per_tensor(image, 0.5, 1, torch.qint8),
    ]


def test_special_tensors_are_written_back(tmp_path):
    tensors = special_tensors()
    path = tmp_path / "a.pt"
    resaved(path, tensors)
    found = torch.load(path, weights_only=True, mmap=True)["value"]
    assert repr(found) == repr(tensors)
    assert found[-1].stride() == tensors[-1].stride()

    tensors.pop()  # A plain pickle would lose its layout.
    torch.save(tensors, path)
    statekit.save(tmp_path / "a.pkl", statekit.load(path), durable=False, strict=True)
    assert repr(pickle.loads((tmp_path / "a.pkl").read_bytes())) == repr(tensors)
    assert statekit.load(tmp_path / "a.pkl") == statekit.load(path)


def test_a_dynamically_quantized_model_survives(tmp_path):
    def quantized():
        model = torch.nn.Sequential(torch.nn.Linear(3, 2))
        return torch.ao.quantization.quantize_dynamic(model, dtype=torch.qint8)

    model, other, data = quantized(), quantized(), torch.randn(4, 3)
    resaved(tmp_path / "a.pt", model.state_dict())
    other.load_state_dict(torch.load(tmp_path / "a.pt", weights_only=True)["value"])
    assert torch.equal(other(data), model(data))


@pytest.mark.parametrize("dtype", ["<U3", ">U2", "|S3"])
def test_arrays_of_strings_are_written(path, dtype):
    strings = np.array([["ab", ""], ["c", "é" if "U" in dtype else "d"]], dtype)
    statekit.save(path, [strings], durable=False, strict=True)
    for (found,) in FORMATS[path.suffix[1:]][1](path), statekit.load(path):
        assert (found.dtype.itemsize, found.tolist()) == (strings.itemsize, strings.tolist())


def test_arrays_of_strings_are_written_for_numpy(tmp_path):
    names = np.array([["ab", "é"]])
    with pytest.warns(statekit.LossWarning, match="names: an array of strings loads as lists"):
        statekit.save(tmp_path / "a.npz", {"names": names, "w": np.ones(2)}, durable=False)
    statekit.save(tmp_path / "a.npy", names, durable=False)
    for found in np.load(tmp_path / "a.npz")["names"], np.load(tmp_path / "a.npy"):
        assert (found.dtype, found.tolist()) == (names.dtype, names.tolist())


def test_what_was_saved_as_an_object_loads_as_one(path):
    state = [datetime.datetime(2020, 1, 2, tzinfo=ZONE, fold=1), decimal.Decimal("1.5"), range(3)]
    statekit.save(path, state, durable=False, strict=True)
    assert repr(statekit.load(path)) == repr(FORMATS[path.suffix[1:]][1](path)) == repr(state)


class Config:
    def __init__(self):
        self.width = 8


def test_an_unknown_class_is_reported(path):
    FORMATS[path.suffix[1:]][0]({"config": Config()}, path)
    with pytest.warns(statekit.LossWarning, match=r"config: a record of type \S*Config becomes"):
        statekit.save(path, statekit.load(path), durable=False)
    assert FORMATS[path.suffix[1:]][1](path) == {"config": {"width": 8}}


@pytest.mark.parametrize("shape", [(4, 3, 2, 2), (4, 3, 1, 1), (1, 3, 2, 2)])
def test_a_layout_comes_back_with_its_ties(tmp_path, shape):
    weight = torch.randn(shape).to(memory_format=torch.channels_last)
    path = tmp_path / "a.pt"
    statekit.save(path, [weight, weight.detach()], durable=False, strict=True)
    statekit.save(tmp_path / "b.pt", statekit.load(path), durable=False, strict=True)
    for first, second in (
        torch.load(path, weights_only=True, mmap=True),
        torch.load(tmp_path / "b.pt", weights_only=True),
        statekit.load(path, tensors="torch"),
    ):
        assert torch.equal(first, weight)
        assert first.stride() == second.stride() == weight.stride()
        assert first.data_ptr() == second.data_ptr()
    assert statekit.load(path, tensors="numpy")[0].flags.c_contiguous
    assert resaved(path, weight).stride() == weight.stride()
