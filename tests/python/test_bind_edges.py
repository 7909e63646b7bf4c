"""Bound types and definitions of the less usual kinds."""

import copy
import gc
import pickle
import sys
import types

import bind_probe
import edge_probe
import pytest
from edge_probe import Desk, Grade, Legacy, Mixed, Seeded, Tallied

import statekit

CLONERS = [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]


class Rebuilt(bind_probe.Item):
    def __getstate__(self):
        return {"size": self.size}

    def __setstate__(self, state):
        bind_probe.Item.__init__(self, state["size"])


def test_an_enum_over_char_is_bound():
    assert Mixed().grade is Grade.Poor
    assert Mixed(grade=Grade.Good).grade is Grade.Good


def test_types_of_one_name_in_a_module_get_a_class_each():
    assert Mixed().left is edge_probe.Side.Out
    assert Mixed().right is pickle.loads(pickle.dumps(edge_probe.Side_2.Down))


def test_another_modules_type_of_the_same_name_is_not_taken_for_this_one():
    with pytest.raises(ImportError, match=r"bind_probe\.Mode, found a different one"):
        edge_probe.bind_mode(types.ModuleType("scope"))


def test_a_member_named_like_a_keyword_is_found_by_both_names():
    assert getattr(bind_probe.Access, "None") is bind_probe.Access.None_
    assert not hasattr(bind_probe.Access, "True")


@pytest.mark.parametrize("clone", CLONERS)
def test_a_type_with_no_default_value_has_a_constructor(clone):
    seeded = clone(Seeded(7))
    assert (seeded.seed, seeded.draws, Seeded(draws=3, seed=1).draws) == (7, 2, 3)
    with pytest.raises(statekit.ConversionError, match="seed: expected a value"):
        Seeded(draws=3)


@pytest.mark.parametrize("store", [statekit.dumps, pickle.dumps, copy.copy, copy.deepcopy])
def test_a_derived_class_that_bind_did_not_make_is_never_sliced(store):
    assert Tallied().seed == 1
    with pytest.raises(statekit.EncodeError, match=r"found a edge_probe\.Tallied"):
        store(Tallied())


@pytest.mark.parametrize("clone", CLONERS)
def test_state_methods_of_the_users_own_are_followed(clone):
    assert clone(Legacy(4)).count == 4
    assert clone(Rebuilt(4)).size == 4


def test_an_object_seen_as_const_first_is_still_live_through_a_mutable_pointer():
    shared = Legacy(1)
    mixed = Mixed(viewed=shared, edited=shared)
    del shared
    viewed = mixed.viewed
    mixed.edited.count = 2
    assert viewed.count == 2


def test_a_field_may_be_assigned_while_it_is_being_read():
    mixed = Mixed()
    mixed.wait(100)
    expected = mixed.waits

    def interrupt(_frame, event, _argument):  # As another thread can, whenever Python code runs.
        if event == "call":
            mixed.waits = []

    sys.setprofile(interrupt)
    try:
        read = mixed.waits
    finally:
        sys.setprofile(None)
    assert (read, mixed.waits) == (expected, [])


def test_a_constructor_can_be_replaced(monkeypatch):
    generated = Legacy.__init__
    monkeypatch.setattr(Legacy, "__init__", lambda self: generated(self, 9))
    assert Legacy().count == 9


def test_instances_leave_nothing_behind():
    def churn():
        for _ in range(200):
            holder = bind_probe.Holder(inner={"size": 2}, items=[bind_probe.Item()])
            assert holder.inner.size + holder.items[0].size == 3
            with pytest.raises(TypeError):
                bind_probe.Item(13)
        gc.collect()
        return sys.getrefcount(bind_probe.Item), sys.getrefcount(bind_probe.Holder)

    assert churn() == churn()


def test_the_short_form_of_tensor_properties_keeps_the_rules_of_what_fits():
    assert statekit.TensorProperties([2], "GPU", 1).device_id == 1
    with pytest.raises(statekit.ConversionError, match=r"device_id: .*found bool"):
        statekit.TensorProperties([2], statekit.GPU, True)
    with pytest.raises(statekit.ConversionError, match=r"dtype: .*'Int9'"):
        statekit.TensorProperties([2], statekit.GPU, "Int9")


def test_the_constructor_needs_required_fields_and_runs_after_load():
    assert Desk(3).area == 9
    assert Desk.width.__doc__ == "In metres."
    for arguments in [{}, {"ticket": 1}]:
        with pytest.raises(statekit.ConversionError, match="missing fields: width"):
            Desk(**arguments)


@pytest.mark.parametrize("clone", CLONERS)
def test_standard_types_are_attributes_of_a_class_that_cannot_be_moved(clone):
    desk = Desk(2, ticket=4_000_000_000, dtype="bfloat16", labels={"0": "no"}, served=5)
    desk.open = "0110"
    desk.waiting = [3, 4]
    desk.opened = {"clock": "system_clock", "since_epoch": {"count": 2, "period": (60, 1)}}
    desk.served += 1
    desk.loads = [7, 8]
    desk.tally.count = 9
    again = clone(desk)
    assert again == desk
    assert (again.ticket, again.dtype) == (4_000_000_000, statekit.DType.BFloat16)
    assert (again.labels, again.open, list(again.waiting)) == ({0: "no"}, "0110", [3, 4])
    assert (again.served, list(again.loads), again.tally.count) == (6, [7, 8], 9)
    assert "count=120" in repr(again.opened)
    with pytest.raises(statekit.ConversionError, match="served: expected int32"):
        desk.served = "many"
    assert desk.served == 6
