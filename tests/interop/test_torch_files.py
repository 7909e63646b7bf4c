"""Checkpoints to and from the real torch."""

import collections
import pickle
import random

import pytest
import torch
from random_state import random_tree
from random_torch import random_tensor, same

import statekit

LAYOUTS = pytest.mark.parametrize("as_zip", [True, False], ids=["zip", "legacy"])

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.pt"


def reloaded(path, state, as_zip=True, protocol=2):
    torch.save(state, path, pickle_protocol=protocol, _use_new_zipfile_serialization=as_zip)
    return statekit.load(path, tensors="torch")


def exported(path, state):
    statekit.save(path, state, durable=False)
    return torch.load(path, weights_only=True)


@LAYOUTS
@pytest.mark.parametrize("protocol", [1, 2, 4])
def test_random_trees_are_read(path, as_zip, protocol):
    for seed in range(40):
        tree = random_tree(random.Random(seed), random_tensor)
        assert same(reloaded(path, tree, as_zip, protocol), tree), seed


def test_random_trees_are_written(path):
    for seed in range(100):
        tree = random_tree(random.Random(seed), random_tensor)
        assert same(exported(path, tree), tree), seed


def test_tensors_in_a_plain_pickle_are_read(tmp_path):
    tensors = [random_tensor(random.Random(seed)) for seed in range(60)]
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(tensors))
    assert same(statekit.load(tmp_path / "a.pkl", tensors="torch"), tensors)


@pytest.mark.parametrize("convert", [reloaded, exported])
def test_overlapping_views_still_overlap(path, convert):
    table = torch.arange(12.0).view(3, 4)
    state = convert(path, {"emb": table, "head": table.T, "row": table[1], "other": table.clone()})
    state["emb"][1, 2] = -1
    assert (state["head"][2, 1], state["row"][2], state["other"][1, 2]) == (-1, -1, 6)


def test_views_of_two_dtypes_are_written(path):
    floats = torch.tensor([1.0, 2.0])
    state = [floats, floats.view(torch.int16)[1:], b"", {"x"}, statekit.DType.BFloat16]
    found = exported(path, state)
    assert same(found[:4], state[:4])
    assert found[4] is torch.bfloat16
    assert found[0].data_ptr() + 2 == found[1].data_ptr()


def test_torch_maps_a_written_file(path):
    statekit.save(path, {"w": torch.arange(100_000.0), "b": torch.ones(3)}, durable=False)
    found = torch.load(path, weights_only=True, mmap=True)
    assert torch.equal(found["w"], torch.arange(100_000.0))
    assert found["w"].data_ptr() % 64 == found["b"].data_ptr() % 64 == 0


def test_an_archive_of_over_4_gib_is_read(path):
    with torch.serialization.skip_data():  # It leaves holes in the file, and no checksums for them.
        torch.save([torch.empty(2**32 + 100, dtype=torch.uint8), torch.empty(3)], path)
    large, after = statekit.load(path, mmap=True, verify_tensors=False)
    assert (large.shape, after.tolist()) == ((2**32 + 100,), [0, 0, 0])


def trained():
    torch.manual_seed(0)
    layers = collections.OrderedDict(fc=torch.nn.Linear(3, 2), norm=torch.nn.BatchNorm1d(2))
    model = torch.nn.Sequential(layers)
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.randn(4, 3)).square().sum().backward()
    optimizer.step()
    return model, optimizer


@LAYOUTS
def test_a_training_checkpoint_survives_a_trip_through_statekit(path, as_zip):
    model, optimizer = trained()
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
    torch.save(state, path, _use_new_zipfile_serialization=as_zip)
    found = exported(path, statekit.load(path))
    assert same(found, state)
    model.load_state_dict(found["model"])
    optimizer.load_state_dict(found["optimizer"])


@LAYOUTS
def test_the_weights_in_whole_pickled_objects_are_reachable(path, as_zip):
    model, optimizer = trained()
    model.fc.owners = [model]
    found_model, found_optimizer = reloaded(path, [model, optimizer], as_zip)
    fc = found_model._modules["fc"]
    assert fc.type_name == "torch.nn.modules.linear.Linear"
    assert torch.equal(fc._parameters["weight"], model.fc.weight)
    assert fc.owners[0].type_name == "statekit.Cycle"
    parameter, moments = found_optimizer.state[0]
    assert parameter.data_ptr() == fc._parameters["weight"].data_ptr()
    assert same(moments, optimizer.state[model.fc.weight])


@pytest.mark.parametrize("layout", ["csr", "csc", "bsr"])
def test_compressed_sparse_tensors_can_be_rebuilt_from_their_parts(path, layout):
    dense = torch.eye(4)[:, [1, 0, 3, 2]] * torch.arange(1, 5)
    sparse = getattr(dense, f"to_sparse_{layout}")(*[(2, 2)] * (layout == "bsr"))
    record = reloaded(path, sparse)
    assert record.type_name == str(sparse.layout)
    rebuilt = torch.sparse_compressed_tensor(*vars(record).values(), layout=sparse.layout)
    assert torch.equal(rebuilt.to_dense(), dense)


def test_quantized_tensors_keep_their_scales(path):
    scales, zeros = torch.tensor([0.5, 0.25]), torch.tensor([1, 2])
    tensor = torch.quantize_per_channel(torch.ones(3, 2), scales, zeros, 1, torch.quint8)
    packed = torch.quantize_per_tensor(torch.tensor([1.0, 2, 3]), 1, 0, torch.quint4x2)
    record, packed_record = reloaded(path, [tensor, packed])
    assert (record.dtype, record.qscheme, record.axis) == ("quint8", str(tensor.qscheme()), 1)
    assert torch.equal(record["values"], tensor.int_repr())
    assert (record.scale.tolist(), record.zero_point.tolist()) == ([0.5, 0.25], [1, 2])
    assert (packed_record.shape, packed_record["values"].tolist()) == ((3,), [0x21, 0x03])


@pytest.mark.parametrize("dtype", [torch.int16, torch.bfloat16, torch.float64, torch.complex128])
def test_lazy_negation_is_carried_out(path, dtype):
    tensor = torch._neg_view(torch.tensor([[1, -2], [3, 4]], dtype=dtype).T)
    assert torch.equal(reloaded(path, tensor), tensor.resolve_neg())


@pytest.mark.parametrize(
    ("name", "unsigned"),
    [
        ("complex32", "uint32"),
        ("bits16", "uint16"),
        ("bits8", "uint8"),
        ("float4_e2m1fn_x2", "uint8"),
    ],
)
def test_a_dtype_that_statekit_lacks_keeps_its_bits(tmp_path, name, unsigned):
    bits = torch.arange(16, dtype=torch.uint8).view(getattr(torch, unsigned))
    torch.save({"odd": bits.view(getattr(torch, name))[1:], "step": 3}, tmp_path / "a.pt")
    loaded = statekit.load(tmp_path / "a.pt")
    assert (loaded["odd"].dtype, loaded["step"]) == (f"torch.{name}", 3)
    assert loaded["odd"].bits.tolist() == bits[1:].tolist()
