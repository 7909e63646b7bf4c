"""Python objects through dumps, loads, save and load."""

import collections
import enum
import gc
import math
import os
import pathlib
import struct
import sys
import threading
import typing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import statekit


def again(value, **options):
    return statekit.loads(statekit.dumps(value), **options)


def exact(value):
    """Tells apart what == does not: kinds, float bits and the order of dicts."""
    if isinstance(value, float):
        return struct.pack("d", value)
    if isinstance(value, dict):
        return "dict", [(exact(key), exact(child)) for key, child in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [exact(child) for child in value]
    return type(value), value


keys = st.none() | st.integers() | st.text(max_size=70) | st.binary(max_size=20)
leaves = keys | st.booleans() | st.floats() | st.integers(-(2**200), 2**200)
leaves |= st.complex_numbers(allow_nan=False) | st.lists(st.integers(-(2**64), 2**64))
trees = st.recursive(
    leaves | st.sets(keys, max_size=4) | st.lists(st.floats(width=32)),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.lists(inner, max_size=4).map(tuple)
        | st.dictionaries(keys | st.tuples(keys, keys), inner, max_size=4)
    ),
    max_leaves=20,
)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(trees)
def test_any_tree_comes_back_exactly_and_encodes_alike(tree):
    data = statekit.dumps(tree)
    loaded = statekit.loads(data)
    assert exact(loaded) == exact(tree)
    assert statekit.dumps(loaded) == data


@pytest.mark.parametrize(
    ("given_value", "loaded"),
    [
        ([True, 1, 1.0], [True, 1, 1.0]),
        (np.float32(0.5), 0.5),
        (np.float64(0.1), 0.1),
        (np.uint64(2**64 - 1), 2**64 - 1),
        (np.bool_(True), True),
        (np.complex64(1j), 1j),
        (np.str_("a"), "a"),
        (bytearray(b"ab"), b"ab"),
        (frozenset({1}), {1}),
        (collections.deque([1]), [1]),
        (collections.Counter("aab"), {"a": 2, "b": 1}),
        (pathlib.Path("a/b"), "a/b"),
        (statekit.Shape([2, 3]), (2, 3)),
        (slice(1, None, -1), slice(1, None, -1)),
        (..., ...),
        (-math.inf, -math.inf),
        ([-1, 2**63], [-1, 2**63]),
        ({frozenset({1}): 2}, {frozenset({1}): 2}),
    ],
    ids=repr,
)
def test_each_object_loads_as_its_plain_kind(given_value, loaded):
    assert exact(again(given_value)) == exact(loaded)


def test_an_ordered_dict_keeps_the_order_it_was_moved_to():
    ordered = collections.OrderedDict(a=1, b=2)
    ordered.move_to_end("a")
    assert list(again(ordered)) == ["b", "a"]


def test_sets_give_the_same_bytes_in_any_order():
    words = [f"word{number}" for number in range(50)]
    backwards = words[::-1]
    assert statekit.dumps(set(words)) == statekit.dumps(set(backwards))
    assert statekit.dumps({0, 8, 16}) == statekit.dumps({16, 8, 0})


def test_mutable_objects_met_twice_come_back_as_one():
    shared, array, record = [1], np.arange(3), statekit.Record("R", {"a": 1})
    inside_tuple = ([],)
    loaded = again(
        [shared, {"x": shared}, array, array, record, record, inside_tuple, inside_tuple]
    )
    assert loaded[0] is loaded[1]["x"]
    assert loaded[2] is loaded[3]
    assert loaded[4] is loaded[5]
    assert loaded[6][0] is loaded[7][0]
    first, second = again([collections.deque([1])] * 2)
    assert first is second


def test_equal_objects_stay_apart_and_other_references_do_not_change_the_bytes():
    held = [1]
    assert statekit.dumps([held, [1]]) == statekit.dumps([[1], [1]])
    first, second = again([held, [1]])
    assert first is not second


def test_a_cycle_is_refused_with_its_path():
    loop = {"a": []}
    loop["a"].append(loop)
    with pytest.raises(statekit.EncodeError, match="contains itself") as caught:
        statekit.dumps(loop)
    assert caught.value.path == "a[0]"


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (object(), "found object"),
        (len, "builtin_function"),
        ("\ud800", "surrogate"),
        (np.array([None]), "object"),
        (np.longdouble(1), "longdouble"),
    ],
    ids=ascii,
)
def test_what_has_no_stored_form_is_refused_with_its_path(value, message):
    with pytest.raises(statekit.EncodeError, match=message) as caught:
        statekit.dumps({"layers": [0, {"a b": value}]})
    assert caught.value.path == "layers[1]['a b']"


def test_depth_is_limited_alike_in_saving_and_loading():
    deep = []
    for _ in range(300):
        deep = [deep]
    with pytest.raises(statekit.EncodeError, match="max_depth"):
        statekit.dumps(deep)
    data = statekit.dumps(deep, limits=statekit.Limits(max_depth=400))
    with pytest.raises(statekit.DecodeError, match="max_depth"):
        statekit.loads(data)
    assert statekit.loads(data, limits={"max_depth": 400}) == deep
    with pytest.raises(statekit.DecodeError, match="max_bytes"):
        again("x" * 1000, limits=statekit.Limits(max_bytes=100))


def test_every_truncation_and_bit_flip_is_a_decode_error():
    data = statekit.dumps({"w": np.arange(3, dtype=np.float32), "n": [1, "two"]})
    damaged = [data[:size] for size in range(len(data))]
    for bit in range(8 * len(data)):
        flipped = bytearray(data)
        flipped[bit // 8] ^= 1 << bit % 8
        damaged.append(flipped)
    for each in damaged:
        with pytest.raises(statekit.DecodeError) as caught:
            statekit.loads(each)
        assert caught.value.offset is not None


def test_keys_that_would_merge_in_python_are_refused():
    data = statekit.dumps({statekit.EnumMember("A", "x"): 1, "y": 2})
    assert statekit.loads(data) == {"x": 1, "y": 2}

    class A(enum.Enum):
        x = 1

    with pytest.raises(statekit.ConversionError, match="distinct in Python"):
        again({A.x: 1, "x": 2})


def test_a_container_that_changes_during_dumps_is_an_error():
    class Meddler(os.PathLike):
        def __fspath__(self):
            victim.clear()
            return "path"

    for victim in ([Meddler(), [1], [2]], {"a": Meddler(), "b": [1]}):
        with pytest.raises(statekit.EncodeError, match="changed"):
            statekit.dumps(victim)


def test_loading_leaves_the_collector_as_it_was():
    again([[]])
    assert gc.isenabled()
    gc.disable()
    try:
        again([[]])
        assert not gc.isenabled()
    finally:
        gc.enable()


def test_no_reference_is_leaked():
    shared, text = [1.5], "some text " * 3
    before = sys.getrefcount(shared), sys.getrefcount(text)
    for _ in range(50):
        again({text: shared, "again": shared})
    assert (sys.getrefcount(shared), sys.getrefcount(text)) == before


def test_views_keep_their_values_and_their_overlap(tmp_path):
    base = np.arange(12, dtype=np.float32).reshape(3, 4)
    state = {"base": base, "t": base.T, "row": base[1], "back": base[::-1]}
    statekit.save(tmp_path / "a.sk", state)
    loaded = statekit.load(tmp_path / "a.sk", tensors="numpy")
    for name, array in state.items():
        np.testing.assert_array_equal(loaded[name], array)
    loaded["base"][1, 0] = -1
    assert loaded["t"][0, 1] == loaded["row"][0] == loaded["back"][1, 0] == -1
    assert statekit.load(tmp_path / "a.sk", tensors="numpy")["row"][0] == 4


def test_a_lone_slice_does_not_drag_its_parent_along():
    big = np.zeros((1000, 1000), np.float32)
    assert len(statekit.dumps(big[0, :10])) < 200
    assert len(statekit.dumps(big[:10, 0])) < 200


@pytest.mark.parametrize("mmap", [None, True, False])
def test_saving_over_a_loaded_file_keeps_both_whole(tmp_path, mmap):
    path = tmp_path / "état.sk"
    statekit.save(path, {"w": np.arange(100_000)})
    loaded = statekit.load(path, mmap=mmap)
    statekit.save(str(path), {"first": np.ones(7), **loaded}, durable=False)
    np.testing.assert_array_equal(loaded["w"], np.arange(100_000))
    np.testing.assert_array_equal(statekit.load(path)["w"], np.arange(100_000))


def test_a_damaged_tensor_is_named(tmp_path):
    path = tmp_path / "a.sk"
    statekit.save(path, {"layers": [{"weight": np.ones(100)}]})
    data = bytearray(path.read_bytes())
    data[-20] ^= 1
    path.write_bytes(data)
    with pytest.raises(statekit.DecodeError, match=r"a\.sk: layers\[0\]\.weight: .*checksum"):
        statekit.load(path)
    assert statekit.load(path, verify_tensors=False)["layers"][0]["weight"].shape == (100,)


def test_a_failed_save_leaves_the_old_file_and_no_other(tmp_path):
    path = tmp_path / "a.sk"
    statekit.save(path, "old")
    with pytest.raises(statekit.EncodeError, match=r"a\.sk: \[1\]"):
        statekit.save(path, [1, object()])
    assert statekit.load(path) == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_missing_file_is_a_file_not_found_error(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        statekit.load(tmp_path / "none.sk")
    assert isinstance(caught.value, statekit.IoError)


def test_threads_can_save_and_load_at_once(tmp_path):
    results = {}

    def work(number):
        statekit.save(tmp_path / "one.sk", np.full(100_000, number), durable=False)
        results[number] = set(statekit.load(tmp_path / "one.sk", tensors="numpy").tolist())

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [len(values) for values in results.values()] == [1] * 4


def test_type_checks_the_whole():
    assert again([1], type=list) == [1]
    assert again([1], type=typing.Any) == [1]
    with pytest.raises(statekit.ConversionError, match="expected dict"):
        again([1], type=dict)
    with pytest.raises(ValueError, match="tensors="):
        again([1], tensors="jax")
