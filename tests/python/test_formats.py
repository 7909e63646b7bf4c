"""statekit.load and statekit.save with the other formats."""

import dataclasses
import pickle
from pathlib import Path

import numpy as np
import pytest

import statekit

DATA = Path(__file__).parents[1] / "formats" / "data"
GRID = np.asfortranarray(np.arange(6, dtype="f4").reshape(2, 3))
FORMATS = {
    "sk": "statekit",
    "safetensors": "safetensors",
    "index.json": "sharded",
    "pt": "torch",
    "pkl": "pickle",
    "npz": "npz",
}


@dataclasses.dataclass
class Linear:
    weight: np.ndarray
    bias: np.ndarray | None = None


@dataclasses.dataclass
class Net:
    fc: Linear
    buffers: dict[str, np.ndarray]


@pytest.mark.parametrize("suffix", FORMATS)
def test_the_suffix_chooses_the_format_and_the_content_tells_it(tmp_path, suffix):
    statekit.save(tmp_path / f"m.{suffix}", {"fc.weight": GRID, "buffers.norm.mean": GRID})
    path = (tmp_path / f"m.{suffix}").rename(tmp_path / "renamed")
    content, _, name = statekit.load_document(path, tensors="numpy")
    assert name == FORMATS[suffix]
    assert content["fc.weight"].tolist() == [[0, 1, 2], [3, 4, 5]]

    net = statekit.load(path, tensors="numpy", type=Net)
    assert np.array_equal(net.fc.weight, GRID)
    assert list(net.buffers) == ["norm.mean"]
    with pytest.raises(statekit.DecodeError, match=r"renamed: .*unknown fields: \['fc.weight'\]"):
        statekit.load(path, type=Linear)


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_lone_slice_makes_a_small_file(tmp_path, suffix):
    statekit.save(tmp_path / f"m.{suffix}", {"w": np.zeros(10**6, "f4")[:10]})
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 1500


def test_dotted_keys_fill_a_bound_class(tmp_path):
    properties = statekit.TensorProperties((2, 3), statekit.CPU, statekit.Int8)
    statekit.save(tmp_path / "m.safetensors", properties)
    assert statekit.load(tmp_path / "m.safetensors")["shape.1"] == 3
    assert statekit.load(tmp_path / "m.safetensors", type=type(properties)) == properties


def test_metadata_is_no_key_and_its_order_does_not_matter(tmp_path):
    metadata = {f"k{number}": "é" for number in range(16)}
    first, second = tmp_path / "a.safetensors", tmp_path / "b.safetensors"
    statekit.save(first, {"epoch": 3}, metadata=metadata)
    statekit.save(second, {"epoch": 3}, metadata=dict(reversed(metadata.items())))
    assert first.read_bytes() == second.read_bytes()
    assert statekit.load_document(first) == ({"epoch": 3}, metadata, "safetensors")


@pytest.mark.parametrize(
    ("state", "options", "error", "message"),
    [
        ({"a": [object()]}, {}, statekit.EncodeError, r"m.safetensors: a\[0\]: "),
        ({}, {"metadata": {"a": 1}}, statekit.ConversionError, "metadata of str"),
        ({}, {"metadata": {"a": "\ud800"}}, statekit.EncodeError, "UTF-8"),
        ({}, {"max_shard_size": -1}, statekit.ConversionError, "number of bytes"),
        ({}, {"max_shard_size": 1}, statekit.EncodeError, "index.json"),
    ],
)
def test_a_refused_save_writes_nothing(tmp_path, state, options, error, message):
    with pytest.raises(error, match=message):
        statekit.save(tmp_path / "m.safetensors", state, **options)
    assert not list(tmp_path.iterdir())


def test_a_property_file_is_a_property(tmp_path):
    real = DATA / "paddle" / "all_kinds.meta"
    loaded = statekit.load(real)
    assert isinstance(loaded, statekit.Property)
    assert loaded["Net.sizes"] == [1, -1, 2**40]
    for state in loaded, dict(loaded):
        statekit.save(tmp_path / "m.meta", state)
        assert (tmp_path / "m.meta").read_bytes() == real.read_bytes()


def test_a_big_endian_dtype_is_not_taken_for_the_native_one(tmp_path):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps([np.dtype("<f4"), np.dtype(">f4")]))
    little, big = statekit.load(tmp_path / "a.pkl")
    assert little is statekit.Float32
    assert (big.type_name, big["__state__"][1]) == ("numpy.dtype", ">")


def test_keys_that_only_load_alike_are_both_kept(tmp_path):
    device = b"ctorch\ndevice\n(Va\ntR"
    (tmp_path / "a.pkl").write_bytes(b"\x80\x02}(" + device + b"K\x01Va\nK\x02u.")
    assert statekit.load(tmp_path / "a.pkl") == [("a", 1), ("a", 2)]


@pytest.mark.parametrize("name", ["m.sk", "m.safetensors", "m.pt", "m.npz"])
@pytest.mark.parametrize("dtype", ["float16", np.float16, statekit.DType.Float16])
def test_a_load_converts_floats_to_the_dtype_asked_for(tmp_path, name, dtype):
    statekit.save(tmp_path / name, {"weight": np.array([1.5, 2]), "steps": np.array([3])})
    loaded = statekit.load(tmp_path / name, "numpy", dtype=dtype)
    assert (loaded["weight"].dtype, loaded["weight"].tolist()) == (np.float16, [1.5, 2])
    assert (loaded["steps"].dtype, loaded["steps"].tolist()) == (np.int64, [3])
    with pytest.raises(statekit.ConversionError, match="expected a dtype of floats"):
        statekit.load(tmp_path / name, dtype="int8")
