"""Writes through a user's methods and a second ``__init__`` take effect or raise."""

import array
import copy
import gc
import pickle
import sys
import weakref

import bind_probe
import numpy as np
import pytest
from bind_probe import Dense, Holder, Item
from edge_probe import Ball, Legacy, Mixed, Tree

import statekit


@pytest.mark.parametrize(
    "write",
    [
        lambda item: item.grow(),
        Item.grow,
        lambda item: setattr(item, "label", "other"),
        lambda item: item.__init__(4),
    ],
)
def test_a_method_that_changes_a_frozen_copy_raises_and_is_undone(write):
    frozen = Holder(items=[Item(2)]).items[0]
    with pytest.raises(statekit.Error, match="assign the field back"):
        write(frozen)
    assert (frozen, frozen.doubled(), frozen.label) == (Item(2), 4, "item")
    thawed = copy.copy(frozen)
    write(thawed)
    assert thawed != Item(2)


@pytest.mark.skipif(not bind_probe.uses_internals, reason="only the internals show the arguments")
@pytest.mark.parametrize(
    "write",
    [
        bind_probe.grow,
        bind_probe.grow_shared,
        bind_probe.grow_unlocked,
        lambda item: bind_probe.grow_both(item, Item()),
        lambda item: bind_probe.grow_both(item, item),
        lambda item: Holder().grow(item),
    ],
)
def test_a_function_that_changes_a_frozen_copy_raises_and_is_undone(write):
    for frozen in (
        Holder(items=[Item(2)]).items[0],
        Holder(extra=[Holder(Item(2))]).extra[0].inner,
    ):
        with pytest.raises(statekit.Error, match="assign the field back"):
            write(frozen)
        assert frozen == Item(2)
    thawed = Item(2)
    write(thawed)
    assert thawed.size > 2


def test_a_function_that_could_change_a_frozen_copy_may_read_it():
    frozen = Holder(items=[Item(2)]).items[0]
    assert (bind_probe.size_of(frozen), bind_probe.size_of(None)) == (2, -1)
    assert bind_probe.same(frozen) is frozen


def test_the_fields_of_a_base_are_kept_and_come_last_in_the_constructor():
    ball = Ball(2, id=7)
    assert (repr(ball), Ball.__match_args__) == ("Ball(id=7, radius=2)", ("radius", "id"))
    assert ball != Ball(2)
    assert pickle.loads(pickle.dumps(ball)).id == statekit.loads(statekit.dumps(ball)).id == 7
    older = statekit.dumps(statekit.Record("Ball", {"radius": 2}))
    assert statekit.loads(older, strict=True) == Ball(2)
    with pytest.raises(statekit.ConversionError, match="cannot be negative"):
        ball.id = -1
    assert ball.id == 7


def test_the_member_of_a_frozen_copy_is_guarded_too():
    inner = Holder(extra=[Holder()]).extra[0].inner
    with pytest.raises(statekit.Error, match="assign the field back"):
        inner.grow()


def test_weak_references_neither_freeze_nor_thaw():
    plain, frozen = Item(), Holder(items=[Item()]).items[0]
    deaths = []
    references = [weakref.ref(item, deaths.append) for item in (plain, frozen)]
    plain.size = 2
    with pytest.raises(statekit.Error, match="frozen"):
        frozen.size = 2
    del plain, frozen
    gc.collect()
    assert deaths == references


def test_a_second_init_replaces_the_state_in_place():
    item = Item(2, "old")
    holder = Holder(shared=item)
    item.__init__(size=3)
    assert holder.shared is item
    assert item == Item(3)
    with pytest.raises(statekit.ConversionError, match="unlucky"):
        item.__init__(13)
    assert item == Item(3)


def test_a_second_init_that_only_the_users_code_could_do_raises():
    for again in (statekit.Scope().__init__, lambda: Legacy(1).__setstate__((2,))):
        with pytest.raises(statekit.ConversionError, match="a second time"):
            again()
    with pytest.raises(statekit.ConversionError, match="width"):
        Dense().__init__("abc")


def test_later_constructors_are_tried_in_their_order():
    class Wide(Dense):
        pass

    assert (Tree(2).height, Tree(height=2).height) == (200, 2)
    assert (Wide("abc").width, Wide(2).width) == (3, 2)
    for cls in (Dense, Wide):
        with pytest.raises(statekit.ConversionError, match=r"width: .*found float"):
            cls(0.5)


def test_a_subtype_that_was_bound_before_its_base_stays_live():
    tree = Tree(1)
    mixed = Mixed(plant=tree)
    tree.height = 5
    assert mixed.plant is tree
    assert pickle.loads(pickle.dumps(mixed)).plant.height == 5


def test_an_instance_that_only_refers_to_its_object_is_not_taken_for_a_blank_one():
    holder = Holder()
    inner = bind_probe.inner_of(holder)
    inner.size = 4
    assert (inner.doubled(), holder.inner.size) == (8, 4)
    assert Holder(shared=inner).shared is inner


def test_fields_are_properties():
    assert isinstance(Item.size, property)
    item = Item(2)
    Item.size.fset(item, 3)
    assert Item.size.fget(item) == 3
    with pytest.raises(AttributeError):
        del item.size

    class Halved(Item):
        @Item.size.setter
        def size(self, value):
            Item.size.fset(self, value // 2)

    halved = Halved()
    halved.size = 8
    assert halved.size == 4


def test_a_field_that_cannot_be_copied_is_not_assigned_while_it_is_being_read():
    holder = Holder(owned=[Item(size) for size in range(5)])
    refusals = []

    def interrupt(*_details):  # As another thread can, whenever Python code runs.
        try:
            holder.owned = []
        except statekit.Error as error:
            refusals.append(str(error))

    # Making the copies runs the collector, before Python 3.12; later, nothing interrupts.
    thresholds = gc.get_threshold()
    gc.set_threshold(1)
    gc.callbacks.append(interrupt)
    try:
        read = holder.owned
    finally:
        gc.callbacks.remove(interrupt)
        gc.set_threshold(*thresholds)
    assert [item.size for item in read] in ([], [0, 1, 2, 3, 4])
    assert all("being read" in refusal for refusal in refusals)
    assert refusals or sys.version_info >= (3, 12)


def test_augmented_assignment_to_a_field_takes_effect():
    holder = Holder(numbers=[1], tags={"a", "b"}, items=[Item(1)])
    before = holder.numbers
    holder.numbers += (2,)
    holder.numbers *= 2
    holder.items += [Item(2)]
    holder.tags |= {"c"}
    holder.tags -= {"a"}
    holder.tags ^= {"b", "d"}
    holder.tags &= {"c", "d", "e"}
    holder.tensors |= {"w": np.zeros(1)}
    assert (before, holder.numbers, holder.tags) == ([1], [1, 2, 1, 2], {"c", "d"})
    assert (holder.items, list(holder.tensors)) == ([Item(1), Item(2)], ["w"])


@pytest.mark.parametrize(
    "given",
    [
        range(3),
        np.arange(3),
        np.arange(3, dtype=np.uint64),
        np.arange(3, dtype=">i2"),
        np.array([2, 1, 0], np.int8)[::-1],
        np.array([0, 1, 2], object),
        array.array("h", range(3)),
        statekit.Tensor(np.arange(3)),
    ],
)
def test_a_sequence_field_takes_an_array_or_a_range(given):
    assert Holder(numbers=given).numbers == Holder(choice=given).choice == [0, 1, 2]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.array([0, 2**63], np.uint64), r"numbers\[1\]: expected int64"),
        (np.array([0.5]), r"numbers\[0\]: expected int64, found"),
        (np.array([True]), r"numbers\[0\]: expected int64, found bool"),
        (np.zeros((1, 1), int), r"numbers\[0\]: expected int64, found list"),
        (np.ma.array([1, 2], mask=[0, 1]), r"numbers\[1\]: expected int64, found None"),
        (np.array([1], "m8[ns]"), "numbers: expected list"),
        (np.array(1), "numbers: expected list"),
    ],
)
def test_the_elements_of_an_array_obey_the_rules(given, message):
    with pytest.raises(statekit.ConversionError, match=message):
        Holder(numbers=given)
