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


def test_a_damaged_message_is_refused_with_its_path(tmp_path):
    path = tmp_path / "a.pkl"
    path.write_bytes(pickle.dumps({"item": Item(name="abcd")}).replace(b"abcd", b"abce"))
    with pytest.raises(statekit.DecodeError, match=r"item: .*checksum"):
        statekit.load(path)
