"""safetensors files and shards, to and from the reference implementation."""

import json
import random

import huggingface_hub
import pytest
import safetensors
import safetensors.torch
import torch

import statekit

NAMES = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64 "
    "complex64 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu"
)
DTYPES = [getattr(torch, name) for name in NAMES.split()]


def random_tensor(rng, dtype):
    shape = [rng.choice([0, 1, 2, 3, 3, 5, 7]) for _ in range(rng.randrange(4))]
    size = torch.Size(shape).numel() * dtype.itemsize
    raw = [rng.randrange(2 if dtype is torch.bool else 256) for _ in range(size + 16)]
    return torch.tensor(raw, dtype=torch.uint8)[:size].view(dtype).reshape(shape)


def random_tensors(rng):
    stems = ["layer", "é字", 'quo"te', "back\\slash", "new\nline", ""]
    dtypes = rng.sample(DTYPES, len(DTYPES))
    return {f"{rng.choice(stems)}.{at}": random_tensor(rng, d) for at, d in enumerate(dtypes)}


def fingerprints(tensors):
    def raw(tensor):
        flat = tensor.reshape(-1).clone(memory_format=torch.contiguous_format)
        return flat.view(torch.uint8).tolist() if flat.numel() else []

    return {name: (t.dtype, t.shape, raw(t)) for name, t in tensors.items()}


@pytest.mark.parametrize("seed", range(10))
def test_what_they_write_we_read(tmp_path, seed):
    tensors = random_tensors(random.Random(seed))
    path = tmp_path / "weights"
    safetensors.torch.save_file(tensors, path, metadata={"format": "pt", "é": "\n"})
    document = statekit.load_document(path, tensors="torch")
    assert fingerprints(document.content) == fingerprints(tensors)
    assert document[1:] == ({"format": "pt", "é": "\n"}, "safetensors")


@pytest.mark.parametrize("seed", range(10))
def test_what_we_write_they_read(tmp_path, seed):
    tensors = random_tensors(random.Random(seed))
    tensors = {name: t.transpose(0, -1) for name, t in tensors.items()}
    path = tmp_path / "m.safetensors"
    statekit.save(path, {"net": [tensors]}, metadata={"format": "pt"})
    expected = {f"net.0.{name}": tensor for name, tensor in tensors.items()}
    assert fingerprints(safetensors.torch.load_file(path)) == fingerprints(expected)
    with safetensors.safe_open(path, "pt") as file:
        assert file.metadata() == {"format": "pt"}


def test_tied_tensors_and_plain_values_reach_the_reference_reader(tmp_path):
    weight = torch.arange(6.0)
    statekit.save(tmp_path / "m.safetensors", {"emb": weight, "head": weight, "epoch": 3})
    with safetensors.safe_open(tmp_path / "m.safetensors", "pt") as file:
        assert torch.equal(file.get_tensor("emb"), weight)
        assert torch.equal(file.get_tensor("head"), weight)
        assert file.metadata()["epoch"] == "3"


def test_a_dtype_smaller_than_a_byte_is_refused_by_name(tmp_path):
    packed = torch.zeros(2, dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    safetensors.torch.save_file({"w": packed}, tmp_path / "m")
    with pytest.raises(statekit.DecodeError, match="w: cannot hold the dtype F4"):
        statekit.load(tmp_path / "m")


def small_model(seed):
    torch.manual_seed(seed)
    return torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU(), torch.nn.Linear(8, 2))


@pytest.mark.parametrize("safe", [True, False])
def test_the_shards_that_they_write_we_read(tmp_path, safe):
    state = small_model(0).state_dict()
    huggingface_hub.save_torch_state_dict(
        state, tmp_path, max_shard_size=260, safe_serialization=safe
    )
    (index,) = tmp_path.glob("*.index.json")
    assert len(set(json.loads(index.read_text())["weight_map"].values())) > 1
    assert fingerprints(statekit.load(index, tensors="torch")) == fingerprints(state)


def test_the_shards_that_we_write_they_read(tmp_path):
    state = small_model(0).state_dict()
    statekit.save(tmp_path / "model.safetensors.index.json", state, max_shard_size=260)
    assert len(list(tmp_path.glob("*.safetensors"))) == 2
    model = small_model(1)
    huggingface_hub.load_torch_model(model, tmp_path)
    assert fingerprints(model.state_dict()) == fingerprints(state)
