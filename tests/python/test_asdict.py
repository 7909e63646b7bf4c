"""`asdict` turns any record into nested plain dicts."""

import argparse
import collections
import dataclasses
import datetime
import enum
import pathlib

import bind_probe
import numpy as np
import pytest
from bind_probe import Holder, Item, Mode

import statekit
from statekit import Record, asdict

Pair = collections.namedtuple("Pair", "left right")
Color = enum.Enum("Color", "Red")
ITEM = {"size": 1, "name": "item", "mode": Mode.Eval}


@dataclasses.dataclass(frozen=True)
class Box:
    content: object


def classes_in(value):
    parts = value.values() if isinstance(value, dict) else value
    is_container = isinstance(value, dict | list | tuple | set)
    return {type(value)}.union(*map(classes_in, parts)) if is_container else set()


def test_records_of_every_kind_become_dicts_at_any_depth():
    @statekit.register(name="PlainForAsdict")
    class Plain:
        def __init__(self):
            self.inside = Box(1)

    records = [Pair(1, Box(2)), Record("R", {"a": Item()}), Plain(), argparse.Namespace(b=3)]
    wanted = [{"left": 1, "right": {"content": 2}}, {"a": ITEM}, {"inside": {"content": 1}}]
    wanted.append({"b": 3})
    assert [asdict(record) for record in records] == wanted
    assert asdict(Box({"all": (records,)})) == {"content": {"all": (wanted,)}}


def test_a_bound_object_gives_plain_containers_and_its_own_enums():
    holder = Holder(items=[Item()], tags={"a"}, numbers=[1], shared=Item(), choice=[0.5])
    holder.unit, holder.extra = bind_probe.Dense(width=2), {"a": [Mode.Train]}
    made = asdict(holder)
    assert classes_in(made) == {dict, list, set}
    assert made["items"] == [made["inner"]] == [made["shared"]] == [ITEM]
    assert made["inner"]["mode"] is Mode.Eval and made["extra"]["a"][0] is Mode.Train
    assert (made["choice"], made["unit"]["width"], made["next"]) == ([0.5], 2, None)
    made["numbers"].append(2)
    assert holder.numbers == [1]
    assert Holder(**asdict(Holder(items=[Item(5)]))) == Holder(items=[Item(5)])


def test_frozen_copies_and_subclasses_give_their_fields():
    class Labelled(Item):
        pass

    labelled, holder = Labelled(), Holder(items=[Item()], tags={"a"})
    labelled.note = "no field"
    assert asdict(labelled) == asdict(holder.items[0]) == ITEM
    made = asdict(Box([holder.items, holder.tags, holder.tensors, collections.OrderedDict()]))
    assert classes_in(made) == {dict, list, set}


def test_tensors_are_not_copied():
    weight = np.zeros(2)
    assert asdict(Box([weight]))["content"][0] is weight
    for record, field in (
        (bind_probe.Dense(weight=weight), "weight"),
        (statekit.ParamValue("w", value=weight), "value"),
    ):
        assert np.shares_memory(asdict(record)[field].numpy(), weight)


@pytest.mark.parametrize(
    "leaf", [Color.Red, pathlib.Path("a"), datetime.date.min, frozenset({Box(1)}), len, Box, b"a"]
)
def test_all_else_stays_itself(leaf):
    assert asdict(Box(leaf))["content"] is leaf


def test_a_registered_class_whose_state_has_no_names_stays_itself():
    class Seed:
        pass

    statekit.register(Seed, "SeedForAsdict", get_state=lambda _: 7, from_state=lambda _: Seed())
    assert type(asdict(Box(Seed()))["content"]) is Seed


def test_keys_stay_records_and_containers_are_new():
    content = {Box(1): {Box(2)}, Pair(1, 2): []}
    made = asdict(Box(content))["content"]
    assert made == content
    assert made is not content and made[Box(1)] is not content[Box(1)]


def test_what_is_shared_is_converted_once():
    nest = Box(0)
    for _ in range(40):
        nest = Pair(nest, nest)
    made = asdict(nest)
    assert made["left"] is made["right"]


def test_a_cycle_is_an_error():
    box, holder = Box([]), Holder()
    box.content.append(box)
    holder.next = holder
    for cyclic in box, holder:
        with pytest.raises(statekit.ConversionError, match=r"cycle|itself"):
            asdict(cyclic)
    holder.next = None


@pytest.mark.parametrize("other", [{"a": 1}, [Box(1)], None, Box, Color.Red, object()])
def test_what_is_no_record_is_refused(other):
    with pytest.raises(statekit.ConversionError, match=r"expected a record.*found"):
        asdict(other)
