"""Values that recur, keys that meet, and names that two types have."""

import copy
import dataclasses
import enum
import pickle
from pathlib import Path

import pytest

import statekit
from statekit import EnumMember, Record


def nested(levels, make, inner):
    for _ in range(levels):
        inner = make(inner)
    return inner


def reloaded(value, **options):
    return statekit.loads(statekit.dumps(value), **options)


@dataclasses.dataclass
class Node:
    children: "list[Node]"


@pytest.mark.parametrize(
    "make",
    [
        lambda: nested(60, lambda inner: (inner, inner), ([],)),
        lambda: nested(60, lambda inner: slice(inner, inner), 0),
    ],
)
@pytest.mark.parametrize("walk", [statekit.dumps, statekit.DataConverter().convert_data])
def test_what_has_no_identity_does_not_expand_without_end(make, walk):
    value = make()
    with pytest.raises(statekit.Error, match=r"each time they recur.*raise limits\.max_bytes"):
        walk(value)


@pytest.mark.parametrize("leaf", ["x" * 2**16, b"x" * 2**16], ids=type)
def test_long_text_that_recurs_is_stored_once(leaf):
    data = statekit.dumps([{"text": leaf, "pair": (leaf, 1)} for _ in range(1000)])
    assert len(data) < 2 * len(leaf)
    rows = statekit.loads(data)
    assert rows[0]["text"] == leaf
    assert rows[999]["pair"][0] is rows[0]["text"]
    assert (data[4], statekit.dumps(rows)) == (1, data)


@pytest.mark.parametrize("leaf", ["x" * 2**16, b"x" * 2**16], ids=type)
def test_text_is_bounded_in_a_format_that_spells_it_out(leaf, tmp_path):
    with pytest.raises(statekit.EncodeError, match=r": \[4\]: spelling out"):
        statekit.save(tmp_path / "m.safetensors", [leaf] * 5, limits={"max_bytes": 2**18})


def test_max_bytes_bounds_only_what_recurs():
    leaf = 1 << 2**19
    limits = statekit.Limits(max_bytes=2**18)
    assert statekit.loads(statekit.dumps([leaf] * 4, limits=limits)) == [leaf] * 4
    with pytest.raises(statekit.EncodeError, match=r"^\[4\]: spelling out"):
        statekit.dumps([leaf] * 5, limits=limits)


def test_keys_recur_too():
    key = "k" * 2**16
    with pytest.raises(statekit.EncodeError, match="limit of 262144"):
        statekit.dumps([{key: row} for row in range(5)], limits={"max_bytes": 2**18})


def test_an_upgrade_does_not_expand_what_it_hands_back():
    @dataclasses.dataclass
    class Plain:
        content: object

    def upgrade(stored, _version):
        stored.content = nested(60, lambda inner: (inner, inner), ())

    statekit.register(Plain, name="Upgraded", version=1, upgrade=upgrade)
    with pytest.raises(statekit.DecodeError, match="limit of 1048576"):
        reloaded(Record("Upgraded", {"content": 0}), limits={"max_bytes": 2**20})


def test_sets_inside_sets_are_sorted_once_for_each_level():
    sets = nested(60, lambda inner: frozenset([inner, 2, 1]), 0)
    assert reloaded([sets]) == [sets]


def test_a_shared_dict_is_read_into_one_instance():
    tree = nested(60, lambda inner: {"children": [inner, inner]}, {"children": []})
    left, right = reloaded(tree, type=Node).children
    is_one = left is right  # A failure must not print them.
    assert is_one
    assert type(left).__name__ == "Node"


@pytest.mark.parametrize("keys", [(Path("a"), "a"), ((Path("a"),), ("a",))])
def test_keys_that_would_be_stored_alike_are_refused(keys):
    with pytest.raises(statekit.EncodeError, match="a dict of distinct keys"):
        statekit.dumps(dict.fromkeys(keys))
    assert len(reloaded(dict.fromkeys([keys[0], "b"]))) == 2


def test_keys_that_differ_by_identity_alone_are_saved():
    keys = [float("nan"), float("nan"), (float("nan"),), (float("nan"),), Path("a")]
    assert len(reloaded(dict.fromkeys(keys))) == 5


def test_members_of_two_unknown_enums_are_two_keys():
    table = {EnumMember("A", "X"): 1, EnumMember("B", "X"): 2}
    assert [key.type_name for key in reloaded(table)] == ["A", "B"]


def test_a_record_that_is_a_key_is_copied_as_one():
    class Key(Record):
        __hash__ = object.__hash__

    table = reloaded({Key("Point", {"x": [1]}): 2})
    assert copy.deepcopy(table) == pickle.loads(pickle.dumps(table)) == table


@pytest.mark.parametrize(
    "name", ["Variable", "Scope", "Property", "ParamValue", "TensorProperties"]
)
def test_a_users_record_may_have_the_name_of_one_of_the_packages(name):
    own = dataclasses.make_dataclass(name, ["name", "value", "low"])("lr", 1, 0)
    assert reloaded(own) == Record(name, vars(own))
    assert reloaded(statekit.Variable([own])).get() == [Record(name, vars(own))]


def test_a_users_enum_may_have_the_name_of_one_of_the_packages():
    device = enum.Enum("Device", "CUDA")
    assert repr(reloaded(device.CUDA)) == "Device.CUDA"
    assert reloaded(device.CUDA, type=device) is device.CUDA


def test_a_class_of_the_package_that_is_asked_for_does_not_yield():
    later = Record("ParamValue", {"name": "w", "added": 1})
    assert type(reloaded([later], type=list[statekit.ParamValue])[0]) is statekit.ParamValue
    with pytest.raises(statekit.DecodeError, match="added"):
        reloaded([later], strict=True)
    with pytest.raises(statekit.DecodeError, match="a member of Device"):
        reloaded([EnumMember("Device", "TPU")], type=list[statekit.Device])


def test_a_python_class_of_the_package_may_be_registered():
    class Options(statekit.Limits):
        __module__ = statekit.Limits.__module__

    statekit.register(Options, name="RegisteredLimits")
    assert reloaded([Options(max_depth=7)]) == [Options(max_depth=7)]


def test_errors_and_reprs_cut_what_is_long():
    long, schedule = "n" * 10**5, enum.Enum("Schedule", "Cosine")
    record = Record(long, {long: 1 << 10**5})
    for attempt in (
        lambda: reloaded(EnumMember("Schedule", long), type=schedule),
        lambda: reloaded(record, type=int),
        lambda: record["x"],
    ):
        with pytest.raises(statekit.Error) as error:
            attempt()
        assert len(str(error.value)) < 500
    assert len(repr(record)) < 500
    wide = nested(60, lambda inner: Record("R", dict.fromkeys("abcdefghijklmnop", inner)), 0)
    assert len(repr(Record("R", {"x": wide}))) < 20_000
    family = Record("Parent")
    family.children = [Record("Child", {"parent": family})]
    assert repr(family) == "Parent(children=[Child(parent=Parent(children=[...]))])"
