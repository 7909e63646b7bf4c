"""Pickles to and from Python's own pickle."""

import collections
import dataclasses
import datetime
import enum
import os
import pickle
import random

import ml_dtypes
import numpy as np
import pytest
from random_state import describe, describe_array, random_array, random_tree

import statekit

PROTOCOLS = range(6)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.pkl"


def reloaded(path, value, protocol=4):
    path.write_bytes(pickle.dumps(value, protocol))
    return statekit.load(path, tensors="numpy")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_random_trees_are_read(path, protocol):
    for seed in range(60):
        tree = random_tree(random.Random(seed), random_array)
        assert describe(reloaded(path, tree, protocol)) == describe(tree), seed


def test_random_trees_are_written(path):
    def little_endian_array(rng):
        array = random_array(rng)
        return array.view(array.dtype.newbyteorder("<"))

    for seed in range(100):
        tree = random_tree(random.Random(seed), little_endian_array)
        statekit.save(path, tree, durable=False)
        assert describe(pickle.loads(path.read_bytes())) == describe(tree), seed


@pytest.mark.parametrize(
    "name", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e8m0fnu"]
)
def test_ml_dtypes_go_both_ways(path, name):
    array = np.array([0.5, 2.0], getattr(ml_dtypes, name))
    assert describe_array(reloaded(path, array)) == describe_array(array)
    statekit.save(path, array, durable=False)
    again = pickle.loads(path.read_bytes())
    assert (again.dtype, again.tolist()) == (array.dtype, [0.5, 2.0])


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_shared_objects_stay_shared(path, protocol):
    row, array = [1], np.ones(2)
    state = reloaded(path, [row, row, array, array, [1]], protocol)
    assert state[0] is state[1]
    assert state[0] is not state[4]
    assert np.shares_memory(state[2], state[3])
    statekit.save(path, state, durable=False)
    state = pickle.loads(path.read_bytes())
    assert state[0] is state[1]
    assert state[2] is state[3]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_numpy_scalars_count_as_their_python_kind(path, protocol):
    kinds = np.bool_, np.int8, np.uint16, np.uint64, np.float16, np.float64, np.complex64, np.str_
    scalars = [kind(1) for kind in kinds] + [np.str_(""), np.bytes_(b"a"), np.uint64(2**64 - 1)]
    assert describe(reloaded(path, scalars, protocol)) == describe([x.item() for x in scalars])


class Color(enum.Enum):
    RED = 1


class Outer:
    @dataclasses.dataclass
    class Inner:
        weight: np.ndarray


class Slotted:
    __slots__ = ("size",)

    def __init__(self):
        self.size = 3


class AttributeDict(dict):
    def __init__(self, **entries):
        super().__init__(entries)
        self.__dict__ = self


@pytest.mark.parametrize("protocol", range(2, 6))
def test_objects_become_inert_records(path, protocol):
    state = {
        "nested": Outer.Inner(np.arange(2)),
        "slots": Slotted(),
        "easy": AttributeDict(lr=0.5),
        "day": datetime.timedelta(days=2),
        "counts": collections.Counter("aab"),
        "callbacks": {Slotted: 1, Color.RED: 2},
        "by_object": {Slotted(): 1, Slotted(): 2},
    }
    found = reloaded(path, state, protocol)
    assert found["nested"].type_name.endswith("Outer.Inner")
    assert found["nested"].weight.tolist() == [0, 1]
    assert found["slots"].size == 3
    assert found["easy"]["__entries__"] == {"lr": 0.5}
    assert found["day"]["__args__"] == (2, 0, 0)
    assert found["counts"] == {"a": 2, "b": 1}
    assert [key.type_name.split(".")[-1] for key in found["callbacks"]] == ["Slotted", "Color"]
    assert [value for _, value in found["by_object"]] == [1, 2]


def test_nothing_is_run_on_loading_or_after_converting(path, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    record = reloaded(path, MakesFolder())
    assert record.type_name.endswith(".mkdir")
    statekit.save(path, record, durable=False)
    assert pickle.loads(path.read_bytes()) == {"__args__": (str(tmp_path / "ran"),)}
    assert not (tmp_path / "ran").exists()
