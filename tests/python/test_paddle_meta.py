"""What a Paddle property file keeps, and what a save to one reports or refuses."""

import dataclasses
import warnings

import numpy as np
import pytest

import statekit


@dataclasses.dataclass
class Settings:
    rate: float = 0.5
    name: str = "a"


def losses_of(path, state):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        statekit.save(path, state, durable=False)
    return [loss for warning in caught for loss in warning.message.losses]


def test_what_a_property_holds_is_no_loss(tmp_path):
    state = {"f": 0.5, "nan": float("nan"), "i": -(2**63), "s": "é", "b": b"\xff", "none": []}
    state |= {"fs": [1.0, float("inf")], "ss": ["a"], "t": np.ones(2), "ts": [np.ones(1)]}
    assert losses_of(tmp_path / "a.meta", state) == []
    loaded = statekit.load(tmp_path / "a.meta")
    assert (loaded["i"], loaded["b"]) == (-(2**63), b"\xff")
    loaded.set_strings("no words", [])
    loaded.set_int64(1)
    assert losses_of(tmp_path / "b.meta", loaded) == []
    assert statekit.load(tmp_path / "b.meta") == loaded


TIED, SHARED = np.ones(4), [1]


@pytest.mark.parametrize(
    ("state", "paths", "change"),
    [
        ({"a": 0.1, "b": [0.5, 1e-60]}, ["a", "b[1]"], "rounded to float32"),
        ({"a": [1, 0.5]}, ["a[0]"], "int becomes a float"),
        ({"a": (1, 2), "b": ()}, ["a", "b"], "tuple becomes a list"),
        ({"a": b"text", "b": ["x", b"y"]}, ["a", "b[1]"], "become a str"),
        ({b"a": 1}, ["[entry 0]"], "key becomes a str"),
        ({"a": TIED, "b": [TIED[1:]]}, ["a", "b[0]"], "is copied"),
        ({"a": SHARED, "b": SHARED}, ["b"], "is copied"),
        ({"a": np.broadcast_to(np.ones(1), (5,))}, ["a"], "written out in full"),
        (Settings(), [""], "not its type"),
    ],
)
def test_every_change_is_reported(tmp_path, state, paths, change):
    with pytest.raises(statekit.EncodeError, match=change):
        statekit.save(tmp_path / "a.meta", state, strict=True)
    assert not list(tmp_path.iterdir())
    losses = losses_of(tmp_path / "a.meta", state)
    assert [path for path, _ in losses] == paths
    assert all(change in what for _, what in losses)


def test_a_record_keeps_its_fields(tmp_path):
    losses_of(tmp_path / "a.meta", Settings())
    assert dict(statekit.load(tmp_path / "a.meta")) == {"rate": 0.5, "name": "a"}


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({7: 1.0}, "expected a name as a key, found 7"),
        ({0: 1.0}, "expected a name as a key, found 0"),
        ({"a": True}, "found bool"),
        ({"a": [1, True]}, "found bool"),
        ({"a": [0.5, True]}, "found bool"),
        ({"a": None}, "found None"),
        ({"a": {"b": 1}}, "found dict"),
        ({"a": 2**63}, "expected int64"),
        ({"a": 1, b"a": 2}, "distinct names"),
    ],
)
def test_what_has_no_place_is_refused(tmp_path, state, message):
    with pytest.raises(statekit.EncodeError, match=message):
        statekit.save(tmp_path / "a.meta", state)
