"""`statekit.open` and `load(select=)` give what `load` gives, and read no more than they must."""

import collections
import io
import json
import os
import pickle
import random
import shutil
import zipfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import statekit
from statekit._channels import source
from statekit._native import _open_tree

DATA = Path(__file__).parents[1] / "formats" / "data"
FILES = sorted(
    path
    for folder in ("mindspore", "paddle", "pickles", "../../golden/v1", "../../golden/v2")
    for path in (DATA / folder).iterdir()
    if path.is_file() and path.suffix != ".py"
)
SUFFIXES = ["sk", "safetensors", "index.json", "pt", "pkl", "npz", "deflated.npz"]
CHECKED = ["sk", "pt", "npz", "deflated.npz"]
# Large enough to be mapped, and of no round size.
WEIGHTS = {
    f"layers.{index}.weight": np.random.default_rng(index).random((301, 257), np.float32)
    for index in range(3)
} | {"head.bias": np.arange(5, dtype="i2")}


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(suffix, state=WEIGHTS):
    path = Path(f"m.{suffix}")
    if suffix == "deflated.npz":
        np.savez_compressed(path, **state)
    else:
        statekit.save(path, state, max_shard_size=1 if suffix == "index.json" else None)
    return path


def damage(path, name):
    """Flips a bit in the middle of a tensor of WEIGHTS."""
    content = bytearray(path.read_bytes())
    at = content.find(WEIGHTS[name].tobytes())
    if at == -1:
        at = zipfile.ZipFile(path).getinfo(f"{name}.npy").header_offset
    content[at + 100_000] ^= 1
    path.write_bytes(content)


def open_files():
    return {os.path.basename(os.path.realpath(link)) for link in Path("/proc/self/fd").iterdir()}


def is_mapped(path):
    return str(path.resolve()) in Path("/proc/self/maps").read_text()


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
@pytest.mark.parametrize("dtype", [None, "float16"])
def test_a_real_file_opens_as_it_loads(path, dtype):
    try:
        whole = statekit.load_document(path, dtype=dtype)
    except statekit.Error as error:
        with pytest.raises(type(error)):
            statekit.load(path, dtype=dtype, select="")
        return
    expected = statekit.dumps(whole.content)
    assert statekit.dumps(statekit.load(path, dtype=dtype, select="")) == expected
    assert statekit.dumps(statekit.load(path, dtype=dtype, mmap=False)) == expected
    keywords = {"limits": statekit.Limits(), "dtype": dtype}
    listed = _open_tree(source(path, None), keywords)[0].leaves()
    with statekit.open(path, dtype=dtype) as checkpoint:
        assert (checkpoint.format, repr(checkpoint.metadata)) == (
            whole.format,
            repr(whole.metadata),
        )
        assert len(checkpoint) == len(listed) or whole.content == {}
        for name, leaf in checkpoint.items():
            if isinstance(leaf, statekit.Tensor) and leaf.defined:
                assert checkpoint.properties(name).shape == leaf.shape
                assert checkpoint.properties(name).dtype == leaf.dtype
                assert checkpoint.slice(name)[...].tobytes() == leaf.tobytes()


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("mmap", [None, True, False])
def test_it_maps_names_to_tensors_that_outlive_it(suffix, mmap):
    with statekit.open(saved(suffix), "numpy", mmap=mmap) as checkpoint:
        assert isinstance(checkpoint, Mapping)
        assert list(checkpoint) == list(WEIGHTS)
        assert "head.bias" in checkpoint
        assert "head" not in checkpoint
        assert checkpoint.get("tail", 1) == checkpoint.get(7, 1) == 1
        assert checkpoint.properties("layers.1.weight").shape == (301, 257)
        checkpoint["layers.1.weight"][...] = 0  # No other read sees this.
        loaded = dict(checkpoint)
    assert not any(name.startswith("m") for name in open_files())
    np.testing.assert_equal(loaded, WEIGHTS)
    with pytest.raises(ValueError, match="closed"):
        checkpoint["head.bias"]


def test_leaves_have_dotted_names():
    state = {"net": {"a.b": [np.ones(2), (1, "x")]}, "empty": {}, 3: None, "3": 0.5}
    with statekit.open(saved("sk", state)) as checkpoint:
        assert list(checkpoint) == ["net.a.b.0", "net.a.b.1.0", "net.a.b.1.1", "empty", "3", "3 #2"]
        assert [checkpoint[name] for name in list(checkpoint)[1:]] == [1, "x", {}, None, 0.5]
        with pytest.raises(statekit.NotFoundError, match=r"did you mean 'net\.a\.b\.0'"):
            checkpoint["net.a.c.0"]
        with pytest.raises(KeyError, match="a part that holds leaves"):
            checkpoint["net"]
        with pytest.raises(statekit.ConversionError, match="empty: expected a tensor, found dict"):
            checkpoint.properties("empty")
    assert statekit.open(saved("npy", np.ones(2)))[""].tolist() == [1, 1]
    assert list(statekit.open(saved("sk", {}))) == []
    odd = statekit.open(io.BytesIO(pickle.dumps({"\ud800": 1, "é": 2})))
    assert [odd[name] for name in odd] == [1, 2]


@pytest.mark.parametrize("suffix", CHECKED)
@pytest.mark.parametrize("mmap", [True, False])
def test_damage_in_one_tensor_leaves_the_others(suffix, mmap):
    damage(path := saved(suffix), "layers.1.weight")
    checkpoint = statekit.open(path, "numpy", mmap=mmap)
    for read in (
        lambda: checkpoint["layers.1.weight"],
        lambda: checkpoint.slice("layers.1.weight")[0],
        lambda: statekit.load(path, select="layers"),
        lambda: statekit.load(path, mmap=False, dtype="float16"),
    ):
        with pytest.raises(statekit.DecodeError, match=rf"^{path}: layers\.1\.weight: ") as caught:
            read()
        assert caught.value.path == "layers.1.weight"
    assert checkpoint.properties("layers.1.weight").shape == (301, 257)
    np.testing.assert_equal(checkpoint["layers.2.weight"], WEIGHTS["layers.2.weight"])
    part = statekit.load(io.BytesIO(path.read_bytes()), "numpy", select="layers.0")
    np.testing.assert_equal(part, {"weight": WEIGHTS["layers.0.weight"]})
    if suffix != "deflated.npz":
        unchecked = statekit.open(path, "numpy", verify_tensors=False)["layers.1.weight"]
        assert (unchecked != WEIGHTS["layers.1.weight"]).sum() == 1


def test_damage_between_tensors_is_found_too():
    content = bytearray(saved("sk").read_bytes())
    content[content.find(WEIGHTS["layers.1.weight"].tobytes()) - 1] = 1
    with pytest.raises(statekit.DecodeError, match="padding of zeros"):
        statekit.open(io.BytesIO(content))["layers.1.weight"]


def test_a_checksum_of_the_whole_file_waits_for_the_first_tensor():
    content = bytearray((DATA / "mindspore/sliced_crc.ckpt").read_bytes())
    content[-1] ^= 1
    checkpoint = statekit.open(io.BytesIO(content))
    with pytest.raises(statekit.DecodeError, match="the checksum does not match"):
        dict(checkpoint)


def random_index(numbers, shape):
    def bound():
        return numbers.choice([None, numbers.randint(-9, 9)])

    parts = [
        numbers.randrange(-length, length)
        if numbers.random() < 0.3
        else slice(bound(), bound(), numbers.choice([None, 1, 2, -1, -3, 2**70]))
        for length in shape[: numbers.randint(0, len(shape))]
    ]
    if numbers.random() < 0.3:
        parts.insert(numbers.randint(0, len(parts)), None)
    return (*parts, ...) if numbers.random() < 0.3 else tuple(parts)


@pytest.mark.parametrize("suffix", ["sk", "pt", "pkl", "deflated.npz"])
@pytest.mark.parametrize("dtype", [None, "float64"])
def test_a_slice_is_what_numpy_gives(suffix, dtype):
    cube = np.arange(5 * 6 * 7, dtype="f4").reshape(5, 6, 7)
    state = {"c": cube, "f": np.asfortranarray(cube), "big-endian": cube.astype(">f4")}
    if suffix == "pkl":
        (path := Path("m.pkl")).write_bytes(pickle.dumps(state))
    else:
        path = saved(suffix, state if "npz" in suffix else {"c": cube, "view": cube[:, ::2].T})
    checkpoint = statekit.open(path, "numpy", dtype=dtype)
    numbers = random.Random(0)
    for name, whole in statekit.load(path, "numpy", dtype=dtype).items():
        for _ in range(100):
            index = random_index(numbers, whole.shape)
            np.testing.assert_array_equal(checkpoint.slice(name)[index], whole[index], strict=True)


@pytest.mark.parametrize(
    ("index", "error"),
    [
        (301, IndexError),
        ((0, 0, 0), IndexError),
        ((..., ...), IndexError),
        (slice(0, 1, 0), ValueError),
        ([0], TypeError),
        (True, TypeError),
        (np.array([1]), TypeError),
    ],
)
def test_a_wrong_index_is_refused(index, error):
    with pytest.raises(error):
        statekit.open(saved("sk")).slice("layers.0.weight")[index]


@pytest.mark.parametrize("suffix", ["sk", "safetensors", "pt"])
@pytest.mark.parametrize("mmap", [True, False])
def test_a_tensor_of_many_windows_is_read_whole_and_in_parts(suffix, mmap):
    table = np.arange(5_000_003, dtype="f4")[:-3].reshape(2500, 2000)
    checkpoint = statekit.open(path := saved(suffix, {"t": table}), "numpy", mmap=mmap)
    for index in np.s_[1200:1210], np.s_[:, 5:9], np.s_[::-7, ::3]:
        np.testing.assert_array_equal(checkpoint.slice("t")[index], table[index])
    np.testing.assert_array_equal(checkpoint["t"], table)
    np.testing.assert_array_equal(statekit.load(path, "numpy", mmap=mmap)["t"], table)


@pytest.mark.parametrize("suffix", ["sk", "pt"])
@pytest.mark.parametrize("dtype", [None, "float64"])
def test_a_selection_keeps_its_ties_and_its_versions(suffix, dtype):
    row = np.arange(12, dtype="f4")
    model = collections.OrderedDict(a=row, b=row, tail=row[8:])
    model._metadata = {"": {"version": 2}}
    path = saved(suffix, {"model": model, "step": 7})
    loaded = statekit.load(path, "numpy", select="model", dtype=dtype)
    loaded["a"][8] = -1
    assert (loaded["b"][8], loaded["tail"][0], loaded._metadata) == (-1, -1, model._metadata)
    assert statekit.load(path, select="step") == 7
    assert statekit.load(path, select="model.tail").tolist() == [8, 9, 10, 11]


def test_a_selection_is_fitted_to_a_type_and_followed():
    Linear = collections.namedtuple("Linear", "weight")
    calls = []
    path = saved("safetensors")
    layer = statekit.load(
        path, type=Linear, select="layers.2", progress=lambda *call: calls.append(call)
    )
    assert layer.weight.shape == (301, 257)
    assert calls[-1] == (301 * 257 * 4,) * 2
    with pytest.raises(statekit.NotFoundError, match=r"m\.safetensors: nothing is named 'tail'"):
        statekit.load(path, select="tail")
    with pytest.raises(statekit.ConversionError, match="expected select to be a dotted name"):
        statekit.load(path, select=["layers"])


def test_shards_are_opened_only_as_needed():
    path = saved("index.json", WEIGHTS | {"layers.2.scale": 0.5})
    Path("m-00002-of-00004.safetensors").unlink()
    checkpoint = statekit.open(path, "numpy")
    os.chdir("/")
    assert list(checkpoint) == [*WEIGHTS, "layers.2.scale"]
    assert "layers.1.weight" in checkpoint
    assert checkpoint.metadata["total_size"] == sum(each.nbytes for each in WEIGHTS.values())
    assert checkpoint["layers.2.scale"] == 0.5
    np.testing.assert_equal(checkpoint["layers.2.weight"], WEIGHTS["layers.2.weight"])
    assert [name for name in open_files() if name.startswith("m-")] == [
        "m-00003-of-00004.safetensors"
    ]
    with pytest.raises(FileNotFoundError, match=r"m-00002-of-00004\.safetensors.*lists this shard"):
        checkpoint["layers.1.weight"]


def test_a_selection_takes_from_each_shard_that_has_a_part():
    path = saved("index.json", WEIGHTS | {"layers.2.scale": 0.5})
    assert list(statekit.load(path, select="layers")) == [
        *(f"{index}.weight" for index in range(3)),
        "2.scale",
    ]
    Path("m-00002-of-00004.safetensors").unlink()
    assert list(statekit.load(path, select="layers.2")) == ["weight", "scale"]
    with pytest.raises(statekit.NotFoundError, match=r"did you mean 'head\.bias'"):
        statekit.load(path, select="head.bais")


def test_shards_may_nest():
    statekit.save("a.sk", {"net": {"w": np.ones(2)}})
    statekit.save("b.pt", {"optimizer": {"m": [np.zeros(2)], "step": 3}})
    statekit.save_index("m.index.json", ["a.sk", "b.pt"])
    checkpoint = statekit.open("m.index.json")
    assert list(checkpoint) == ["net.w", "optimizer.m.0", "optimizer.step"]
    assert checkpoint["optimizer.m.0"].tolist() == [0, 0]
    assert statekit.load("m.index.json", select="optimizer.step") == 3


def test_a_save_over_an_open_checkpoint_mixes_nothing():
    zeros = {name: array * 0 for name, array in WEIGHTS.items()}
    one, sharded = statekit.open(saved("pt"), "numpy"), statekit.open(saved("index.json"))
    saved("pt", zeros), saved("index.json", zeros)
    np.testing.assert_equal(dict(one), WEIGHTS)
    with pytest.raises(statekit.IoError, match="was replaced"):
        sharded["head.bias"]


@pytest.mark.parametrize("mmap", [True, False])
@pytest.mark.parametrize("size", [100, None])
def test_a_file_that_is_written_in_place_is_refused(mmap, size):
    os.utime(path := saved("safetensors"), (0, 0))
    checkpoint = statekit.open(path, mmap=mmap)
    path.write_bytes(bytes(size or path.stat().st_size))
    with pytest.raises(statekit.IoError, match="has changed since it was opened"):
        checkpoint["layers.2.weight"]


@pytest.mark.parametrize("suffix", ["sk", "safetensors", "pt", "pkl", "npz"])
def test_only_a_mapped_tensor_keeps_the_file(suffix):
    path = saved(suffix)
    read = statekit.open(path, "numpy", mmap=False)
    tensor = read["layers.0.weight"]
    assert not is_mapped(path)
    path.write_bytes(b"")
    np.testing.assert_equal(tensor, WEIGHTS["layers.0.weight"])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_threads_read_at_once(suffix):
    checkpoint = statekit.open(saved(suffix), "numpy")
    names = list(WEIGHTS) * 16
    with ThreadPoolExecutor(8) as pool:
        for name, tensor in zip(names, pool.map(checkpoint.__getitem__, names), strict=True):
            assert np.array_equal(tensor, WEIGHTS[name])


def model_folder(name, state=WEIGHTS, **options):
    (folder := Path("model")).mkdir(exist_ok=True)
    statekit.save(folder / name, state, **options)
    (folder / "config.json").write_text('{"width": 257, "limit": [0.0, Infinity]}')
    return folder


@pytest.mark.parametrize(
    ("name", "format"),
    [
        ("model.safetensors", "safetensors"),
        ("model.safetensors.index.json", "sharded"),
        ("pytorch_model.bin", "torch"),
        ("adapter_model.safetensors", "safetensors"),
        ("model.fp16.safetensors", "safetensors"),
        ("consolidated.index.json", "sharded"),
        ("weights.sk", "statekit"),
    ],
)
def test_a_models_folder_opens_and_loads(name, format):
    folder = model_folder(name)
    statekit.save(folder / "training_args.bin", {"lr": 0.1})
    config = {"width": 257, "limit": [0, float("inf")]}
    with statekit.open(folder, "numpy") as checkpoint:
        assert (checkpoint.format, checkpoint.metadata["config"]) == (format, config)
        np.testing.assert_equal(dict(checkpoint), WEIGHTS)
    content, metadata, _ = statekit.load_document(folder, "numpy")
    np.testing.assert_equal(content, WEIGHTS)
    assert metadata["config"] == config
    assert statekit.load(folder, select="head")["bias"].tolist() == [0, 1, 2, 3, 4]


def test_a_folder_prefers_safetensors_and_guesses_nothing():
    folder = model_folder("a.pt")
    model_folder("b.pt")
    with pytest.raises(IsADirectoryError, match=r"name one of .*'a\.pt', 'b\.pt'"):
        statekit.open(folder)
    model_folder("pytorch_model.bin")
    model_folder("model.safetensors")
    assert statekit.open(folder).format == "safetensors"
    (folder / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(statekit.DecodeError, match=r"model/model\.safetensors: .*Git LFS"):
        statekit.load(folder)
    shutil.rmtree(folder)
    model_folder("model.safetensors.index.json")
    (folder / "model.safetensors.index.json").unlink()
    statekit.save(folder / "optimizer.pt", {"step": 1})
    with pytest.raises(IsADirectoryError, match="has shards, but not the file that lists them"):
        statekit.open(folder)
    Path("empty").mkdir()
    with pytest.raises(IsADirectoryError, match="nor any other file of weights"):
        statekit.load("empty")


def test_a_snapshot_in_a_hubs_cache_opens():
    folder = model_folder("model.safetensors.index.json", max_shard_size=1)
    (snapshot := Path("snapshots/abc")).mkdir(parents=True)
    Path("blobs").mkdir()
    for number, file in enumerate(list(folder.iterdir())):
        file.rename(f"blobs/{number}")
        (snapshot / file.name).symlink_to(f"../../blobs/{number}")
    checkpoint = statekit.open(snapshot, "numpy")
    np.testing.assert_equal(dict(checkpoint), WEIGHTS)
    assert checkpoint.metadata["config"]["width"] == 257


@pytest.mark.parametrize("shard", ["../m.safetensors", "sub/../../m.safetensors", "ABSOLUTE"])
def test_an_index_may_not_lead_out_of_its_folder(shard):
    shard = shard.replace("ABSOLUTE", str(saved("safetensors").resolve()))
    Path("model/sub").mkdir(parents=True)
    index = {"weight_map": {"head.bias": shard}}
    Path("model/model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(statekit.DecodeError, match="inside the index's folder"):
        statekit.open("model")


def test_it_does_not_hide_the_built_in():
    namespace = {}
    exec("from statekit import *", namespace)
    assert "open" not in namespace


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_damaged_file_is_refused_or_read_as_by_load(path):
    def outcome(content, **options):
        try:
            return statekit.dumps(statekit.load(io.BytesIO(content), **options))
        except statekit.Error:
            return None

    numbers = random.Random(path.name)
    for _ in range(20):
        content = bytearray(path.read_bytes())
        content[numbers.randrange(len(content))] ^= 1 << numbers.randrange(8)
        assert outcome(content, select="") == outcome(content)
