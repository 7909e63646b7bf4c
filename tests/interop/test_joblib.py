"""Files from the real joblib, among them those that its own tests keep from its old versions."""

import importlib.util
import io
import pickle
import random
import zipfile
from pathlib import Path

import joblib
import ml_dtypes
import numpy as np
import pytest
import torch
from random_state import describe, random_array, random_tree

import statekit

OLD_FILES = Path(importlib.util.find_spec("joblib").origin).parent / "test/data"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.joblib"


@pytest.mark.parametrize("seed", range(36))
def test_random_trees_load_as_joblib_loads_them(path, seed):
    rng = random.Random(seed)
    tree = [random_array(rng), random_tree(rng, random_array), random_array(rng)]
    joblib.dump(
        tree, path, compress=[0, ("zlib", 1 + seed % 9), "gzip"][seed % 3], protocol=seed // 6
    )
    assert describe(statekit.load(path, tensors="numpy")) == describe(joblib.load(path))
    with statekit.open(path, tensors="numpy") as checkpoint:
        assert describe(checkpoint["2"]) == describe(tree[2])


@pytest.mark.parametrize(
    "array",
    [
        np.array([["a", "bcd"], ["", "\u4e00"]]).T,
        np.array([b"xy", b"z"]),
        np.array([{"a": np.arange(2)}, None], object),
        np.array(["one", "two"], np.dtypes.StringDType()),
        np.array([(1, 2.5), (3, 4.5)], np.dtype([("left", "i1"), ("value", "f8")], align=True)),
        np.array([(1, "x")], [("id", "i4"), ("any", "O")]),
        np.array(["2020-01-02"], "M8[D]"),
        np.array([1.5, 2], ml_dtypes.bfloat16),
        np.array([1.5], np.longdouble),
        np.ma.masked_array([1, 2], [0, 1]),
    ],
    ids=lambda array: str(array.dtype),
)
def test_unusual_arrays_load_as_from_a_pickle(path, array):
    joblib.dump([array, "after"], path)
    assert statekit.load(path) == statekit.load(io.BytesIO(pickle.dumps([array, "after"])))


@pytest.mark.parametrize(("method", "name"), [("bz2", "bzip2"), ("xz", "xz"), ("lzma", "LZMA")])
def test_another_compressor_is_refused_by_name(path, method, name):
    joblib.dump(np.ones(2), path, compress=method)
    with pytest.raises(statekit.DecodeError, match=f"found {name} data; decompress it first"):
        statekit.load(path)


@pytest.mark.parametrize(
    "name",
    sorted(
        file.name
        for file in OLD_FILES.glob("joblib_*")
        if file.suffix in (".pkl", ".gz", ".gzip") and "cache_size" not in file.name
    ),
)
def test_the_files_of_old_versions_load(name):
    found = statekit.load(OLD_FILES / name, tensors="numpy")
    wanted = [np.arange(5), np.arange(5.0), [1, "abc", {"a": 1, "b": 2}]]
    assert describe(found[:2]) == describe(wanted[:2])
    assert found[2] == wanted[2]
    assert found[4].tolist() == [[0, 1, 2]]
    assert found[5] == "C'est l'\xe9t\xe9 !"


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_zip_of_checkpoints_holds_what_each_does(tmp_path, path, method):
    weights = np.arange(1000.0)
    joblib.dump({"w": weights}, path, compress=3)
    torch.save({"w": torch.from_numpy(weights)}, tmp_path / "policy.pth")
    with zipfile.ZipFile(tmp_path / "run.zip", "w", method) as archive:
        archive.write(path, path.name)
        archive.write(tmp_path / "policy.pth", "policy.pth")
        archive.writestr("version", "2.3.0")
    wanted = {"model.joblib": {"w": weights}, "policy.pth": {"w": weights}, "version": "2.3.0"}
    assert describe(statekit.load(tmp_path / "run.zip", tensors="numpy")) == describe(wanted)
    with statekit.open(tmp_path / "run.zip", tensors="numpy") as checkpoint:
        assert describe(checkpoint["policy.pth.w"]) == describe(weights)
