"""`statekit.load` reads the pickles of bound objects, without running them."""

import pickle

import numpy as np
import pytest
from bind_probe import Holder, Item

import statekit


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_attached_objects_and_tensors_are_found(tmp_path, protocol):
    item = Item(size=3)
    holder = Holder(shared=item, tensors={"w": np.arange(3.0)}, next=Holder(shared=item))
    path = tmp_path / "a.pkl"
    path.write_bytes(pickle.dumps({"holder": holder, "item": item}, protocol))
    found = statekit.load(path)
    assert found == {"holder": holder, "item": item}
    assert found["holder"].shared is found["holder"].next.shared is found["item"]


def test_objects_in_a_cycle_are_inert_records(tmp_path):
    holder = Holder(next=Holder(tensors={"w": np.arange(3.0)}))
    holder.next.next = holder
    path = tmp_path / "a.pkl"
    path.write_bytes(pickle.dumps(holder))
    holder.next = None
    found = statekit.load(path).next
    assert (found.type_name, found.next.type_name) == ("bind_probe.Holder", "statekit.Cycle")
    assert found.tensors["w"].tolist() == [0, 1, 2]


def test_a_damaged_message_is_refused_with_its_path(tmp_path):
    path = tmp_path / "a.pkl"
    path.write_bytes(pickle.dumps({"item": Item(name="abcd")}).replace(b"abcd", b"abce"))
    with pytest.raises(statekit.DecodeError, match=r"item: .*checksum"):
        statekit.load(path)
