"""npy and npz files to and from the real NumPy."""

import pickle
import random
import zipfile

import numpy as np
import pytest
from random_state import describe, random_array

import statekit


def random_arrays(seed):
    rng = random.Random(seed)
    return {f"\u4e00 {at}/x": random_array(rng) for at in range(rng.randrange(1, 6))}


def little_endian(array):
    return array.view(array.dtype.newbyteorder("<"))


@pytest.mark.parametrize("major", [1, 2, 3])
def test_random_npy_files_go_both_ways(tmp_path, major):
    path = tmp_path / "a.npy"
    rng = random.Random(major)
    for _ in range(100):
        array = random_array(rng)
        with path.open("wb") as file:
            np.lib.format.write_array(file, array, (major, 0))
        assert describe(statekit.load(path, tensors="numpy")) == describe(array)
        statekit.save(path, little_endian(array), durable=False)
        assert describe(np.load(path)) == describe(little_endian(array))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_random_npz_files_go_both_ways(tmp_path, save):
    path = tmp_path / "a.npz"
    for seed in range(40):
        arrays = random_arrays(seed)
        save(path, **arrays)
        assert describe(statekit.load(path, tensors="numpy")) == describe(arrays), seed
        arrays = {name: little_endian(array) for name, array in arrays.items()}
        statekit.save(path, arrays, durable=False)
        with np.load(path) as found:
            assert describe(dict(found)) == describe(arrays), seed


def test_a_compressed_array_of_zeros_is_within_the_default_limits(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", zeros=np.zeros(2**26, "u1"))
    assert statekit.load(tmp_path / "a.npz")["zeros"].shape == (2**26,)


def test_an_archive_may_have_more_members_than_16_bits_count(tmp_path):
    path = tmp_path / "a.npz"
    statekit.save(path, dict.fromkeys(map(str, range(66_000)), statekit.Tensor(np.ones(1))))
    assert path.read_bytes()[-42:-38] == b"PK\x06\x07"
    with zipfile.ZipFile(path) as archive:
        assert len(archive.namelist()) == 66_000
    assert len(statekit.load(path)) == 66_000


@pytest.fixture(params=["npy", 2, 5])
def reloaded(request, tmp_path):
    def reload(array):
        path = tmp_path / "a.npy"
        if request.param == "npy":
            np.save(path, array)
        else:
            path.write_bytes(pickle.dumps(array, request.param))
        return statekit.load(path, tensors="numpy")

    return reload


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<U4", ">U4", "S4", object])
def test_strings_and_objects_become_lists(reloaded, dtype, order):
    array = np.array([["a", "", "b\0c"], ["dddd", "e", "f"]], dtype, order=order)
    assert reloaded(array) == array.tolist()


def test_strings_of_any_length_become_lists(tmp_path):
    path = tmp_path / "a.pkl"
    path.write_bytes(pickle.dumps(np.array(["a", "bcd"], np.dtypes.StringDType())))
    assert statekit.load(path) == ["a", "bcd"]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("align", [False, True])
def test_structured_arrays_become_records_of_columns(reloaded, align, order):
    point = np.dtype([("x", "u1"), ("y", ">i8")], align=align)
    dtype = np.dtype([(("title", "\xe9"), "i1"), ("m", ">f4", (2, 3)), ("p", point, (2,))], align)
    raw = np.frombuffer(random.Random(1).randbytes(6 * dtype.itemsize), dtype)
    array = raw.reshape((2, 3), order=order)
    found = reloaded(array)
    assert describe(found["\xe9"]) == describe(array["\xe9"])
    assert describe(found.m) == describe(array["m"])
    assert describe(found.p.y) == describe(array["p"]["y"])


def test_structured_arrays_may_hold_objects(reloaded):
    found = reloaded(np.array([(1, None), (2, "x")], [("n", "i4"), ("o", object)]))
    assert dict(found) == {"n": [1, 2], "o": [None, "x"]}


@pytest.mark.parametrize(("dtype", "unit"), [("M8[ns]", "ns"), (">m8[15m]", "15m"), ("m8", "")])
def test_times_keep_their_unit(reloaded, dtype, unit):
    found = reloaded(np.array([1, -2]).astype(dtype))
    assert (found.unit, found["values"].tolist()) == (unit, [1, -2])


def test_long_doubles_keep_their_bits(reloaded):
    array = np.array([1, 2], np.longdouble) / 3
    found = reloaded(array)
    assert np.array_equal(found.bytes.view(found.dtype)[..., 0], array)
