"""Data that does not match a class gets a remedy in Python's words, and that remedy works."""

import dataclasses
import re

import numpy as np
import pytest
from bind_probe import Holder, Item

import statekit
from statekit import EnumMember, Record, Tensor

WEIGHT = Tensor(np.ones(2))


def refusal(stored, cls=None):
    with pytest.raises(statekit.ConversionError) as caught:
        statekit.loads(statekit.dumps(stored), type=cls)
    assert not re.search(r"::|describe<|\w\(\)", str(caught.value))
    return str(caught.value)


def load(stored, cls=None, **options):
    return statekit.loads(statekit.dumps(stored), type=cls, **options)


def rename(old, new):
    return lambda record, _version: record.__setitem__(new, record.pop(old))


def test_a_renamed_class():
    cls = dataclasses.make_dataclass("Renamed", [("size", int)])
    stored = Record("BeforeRenaming", {"size": 2})
    assert "statekit.register(cls, was=...)" in refusal(stored, cls)
    statekit.register(cls, was="BeforeRenaming")
    assert load(stored, cls) == cls(2)


def test_a_newer_version():
    cls = dataclasses.make_dataclass("Versioned", [("size", int)])
    stored = Record("Versioned", {"size": 2}, 3)
    assert "statekit.register(cls, version=...)" in refusal(stored, cls)
    statekit.register(cls, version=3)
    assert load(stored, cls) == cls(2)


@pytest.mark.parametrize(("name", "value"), [("RenamedInt", 2), ("RenamedTensor", WEIGHT)])
def test_a_renamed_field(name, value):
    cls = dataclasses.make_dataclass(name, [("new", type(value))])
    stored = Record(name, {"old": value})
    assert "statekit.register(cls, version=..., upgrade=...)" in refusal(stored, cls)
    statekit.register(cls, version=1, upgrade=rename("old", "new"))
    assert statekit.dumps(load(stored, cls).new) == statekit.dumps(value)


def test_tensors_that_may_be_lost():
    stored = {"old": WEIGHT}
    message = refusal(stored, dataclasses.make_dataclass("Lossy", [("new", Tensor)]))
    assert "allow_unknown_tensors=True" in message
    assert "a default value and allow_missing_tensors=True" in message
    cls = dataclasses.make_dataclass("Lossy", [("new", Tensor, dataclasses.field(default=None))])
    assert load(stored, cls, allow_missing_tensors=True, allow_unknown_tensors=True).new is None


def test_tensors_that_a_bound_class_may_lose():
    stored = Record("Dense", {"width": 3, "kernel": WEIGHT})
    message = refusal(stored)
    assert "allow_missing_tensors=True or allow_unknown_tensors=True" in message
    assert "register" not in message
    assert load(stored, allow_missing_tensors=True, allow_unknown_tensors=True).width == 3


def test_a_renamed_bound_class():
    stored = Record("Article", {"size": 2})
    assert "without type=, and cls(**record)" in refusal(stored, Item)
    assert Item(**load(stored)) == Item(2)


def test_what_only_the_extension_can_mend():
    assert refusal({"unit": Record("Conv")}, Holder).endswith("among the subtypes of Unit?")
    assert refusal({"mode": EnumMember("Mode", "Test")}, Item).endswith("the enumerators of Mode")
