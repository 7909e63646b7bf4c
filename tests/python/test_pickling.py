"""Pickling and copying of bound objects and tensors."""

import concurrent.futures
import copy
import multiprocessing
import pickle

import ml_dtypes
import numpy as np
import pytest
from bind_probe import Dense, Holder, Item, Mode

import statekit

PROTOCOLS = range(pickle.HIGHEST_PROTOCOL + 1)
CLONERS = [copy.deepcopy] + [lambda x, p=p: pickle.loads(pickle.dumps(x, p)) for p in PROTOCOLS]


class Tagged(Item):
    def __init__(self, tag):
        super().__init__(5)
        self.tag = tag


class Slotted(Item):
    __slots__ = ("note",)


def full_holder():
    weight = np.arange(4.0)
    return Holder(
        shared=Item(2),
        items=[Item(3, mode=Mode.Train)],
        tensors={"a": weight, "b": weight},
        unit=Dense(3, weight),
        owned=[Item(4)],
        choice=[0.5],
        extra={"deep": [2**80]},
    )


@pytest.mark.parametrize("clone", CLONERS)
def test_a_clone_is_equal_independent_and_keeps_its_ties(clone):
    original = full_holder()
    holder, item = clone((original, original.shared))
    assert holder == original
    assert holder.shared is item
    item.size = 9
    holder.tensors["a"].numpy()[0] = -1
    assert holder.shared.size == 9
    assert holder.tensors["b"].tolist()[0] == holder.unit.weight.tolist()[0] == -1
    assert original == full_holder()


def test_a_shallow_copy_shares_pointers_and_tensors():
    original = full_holder()
    holder = copy.copy(original)
    assert holder == original
    assert holder.shared is original.shared
    assert holder.tensors["a"].shares_storage(original.tensors["a"])
    holder.inner.size = 9
    assert original.inner.size == 1


@pytest.mark.parametrize("clone", [copy.copy, *CLONERS])
def test_a_subclass_keeps_both_its_states(clone):
    tagged, slotted = Tagged(["tag"]), Slotted(2)
    slotted.note = "note"
    assert (type(clone(tagged)), clone(tagged).size, clone(tagged).tag) == (Tagged, 5, ["tag"])
    assert (clone(slotted).size, clone(slotted).note) == (2, "note")


@pytest.mark.parametrize("clone", CLONERS)
def test_a_cycle_of_shared_objects_survives(clone):
    holder = Holder(numbers=[1])
    holder.next = holder
    cloned = clone(holder)
    assert cloned.next is cloned
    assert cloned.numbers == [1]
    holder.next = cloned.next = None


@pytest.mark.parametrize("clone", CLONERS)
def test_tensors_keep_their_dtype_and_bits(clone):
    tensor = statekit.Tensor(np.array([1.5], ml_dtypes.bfloat16))
    cloned = clone(tensor)
    assert (cloned.dtype, cloned.tobytes()) == (statekit.BFloat16, b"\xc0\x3f")
    assert not cloned.shares_storage(tensor)
    fortran = statekit.Tensor(np.asfortranarray(np.arange(6).reshape(2, 3)))
    assert clone(fortran).tolist() == [[0, 1, 2], [3, 4, 5]]
    assert clone(statekit.Tensor(np.zeros((0, 2)))).shape == (0, 2)
    assert clone(Dense()) == Dense()


def test_protocol_5_sends_tensors_out_of_band():
    weight = np.zeros(100_000)
    buffers = []
    data = pickle.dumps(Dense(1, weight), 5, buffer_callback=buffers.append)
    assert len(data) < 500
    loaded = pickle.loads(data, buffers=buffers)
    assert np.shares_memory(loaded.weight.numpy(), weight)
    copied = pickle.loads(data, buffers=[bytes(buffer) for buffer in buffers])
    copied.weight.numpy()[0] = 1
    assert weight[0] == 0


def test_state_survives_added_removed_and_renamed_fields():
    item = Item.__new__(Item)
    item.__setstate__(statekit.dumps(statekit.Record("Item", {"gone": 1, "count": 4})))
    assert item == Item(4)


def test_malformed_state_raises_and_changes_nothing():
    good = Item(2).__getstate__()
    message, objects, storages, extra = full_holder().__getstate__()
    bad_items = [
        None,
        (),
        (1, 2, 3, 4),
        "text",
        b"",
        good[:-1],
        good + b"0",
        Dense().__getstate__(),
    ]
    bad_holders = [
        message,
        (message, objects, (), extra),
        (message, objects[::-1], storages, extra),
        (message, objects, (b"",), extra),
    ]
    for cls, states in ((Item, bad_items), (Holder, bad_holders)):
        for state in states:
            live = cls()
            for target in (cls.__new__(cls), live):
                with pytest.raises(statekit.DecodeError):
                    target.__setstate__(state)
            assert live == cls()


def test_a_spawned_worker_gets_an_equal_object():
    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(1, mp_context=context) as pool:
        assert pool.submit(copy.copy, full_holder()).result() == full_holder()
