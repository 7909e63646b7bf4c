"""Dicts, enum members and attributes come back as they were, or the save says what it changed."""

import collections
import copy
import dataclasses
import enum
import functools
import pathlib
import pickle
import threading
import warnings

import numpy as np
import pytest
from fidelity_helpers import Progress, losses_of, reloaded, with_attributes
from reference_reader import checksum

import statekit
from statekit import EnumMember, Record

pytestmark = pytest.mark.filterwarnings("error::statekit.LossWarning")


class Goal(str, enum.Enum):
    MAX = "max"
    NONE = ""


class Phase(enum.IntEnum):
    WARMUP = 0
    DECAY = 1


class Rights(enum.IntFlag):
    READ = 1
    WRITE = 2


class Colour(enum.Enum):
    RED = 0
    PAIR = (1, "a")
    CODE = len


def test_a_message_has_the_new_version_only_if_it_needs_it():
    plain = [{"a": np.ones((2, 3)).T}, Progress(), collections.defaultdict(list), statekit.Int8]
    noted = [collections.Counter(), Phase.DECAY, with_attributes(Progress(), a=1)]
    assert [statekit.dumps(each)[4] for each in plain + noted] == [1] * 4 + [2] * 3


@pytest.mark.parametrize("suffix", ["sk", "pt", "pkl"])
def test_a_dict_keeps_its_class_and_its_attributes(tmp_path, suffix):
    ordered = with_attributes(collections.OrderedDict(b=1, a=2), _metadata={"": {"version": 2}})
    ordered.move_to_end("b")
    statekit.save(tmp_path / f"a.{suffix}", [ordered, collections.Counter({3: 1, 5: 0}), ordered])
    first, counter, again = statekit.load(tmp_path / f"a.{suffix}")
    assert (type(first), first, first._metadata) == (type(ordered), ordered, ordered._metadata)
    assert (type(counter), dict(counter)) == (collections.Counter, {3: 1, 5: 0})
    assert again is first


def test_a_state_dict_keeps_its_metadata_inside_a_class_that_is_asked_for():
    @dataclasses.dataclass
    class Checkpoint:
        model: dict[str, np.ndarray]

    model = with_attributes(collections.OrderedDict({"a.b": np.ones(1)}), _metadata={"a": 2})
    assert reloaded(Checkpoint(model), type=Checkpoint).model._metadata == {"a": 2}
    assert statekit.Variable(model).get()._metadata == {"a": 2}


@pytest.mark.parametrize("member", [*Goal, *Phase, Rights(3), Rights(0)], ids=repr)
def test_a_member_that_is_its_value_stays_so(member, tmp_path):
    loaded = reloaded(member)
    for each in loaded, reloaded(loaded), copy.deepcopy(loaded), pickle.loads(pickle.dumps(loaded)):
        assert (type(each), each.value, bool(each)) == (EnumMember, member.value, bool(member))
        assert each == member.value == each
        assert each == each.name
        assert each != "other"
    assert reloaded(member, type=type(member)) is member
    for name in "a.pt", "a.pkl", "a.safetensors":
        assert losses_of(statekit.save, tmp_path / name, {"m": loaded}).keys() == {"m"}
        value = statekit.load(tmp_path / name)["m"]
        assert (type(value), value) == (type(member.value), member.value)
        assert statekit.load(tmp_path / name, type=dict[str, type(member)])["m"] is member


def test_a_plain_member_has_its_value_and_is_not_it():
    red, pair, code = reloaded([Colour.RED, Colour.PAIR, Colour.CODE])
    assert (red.value, pair.value, bool(red), red == 0, red == "RED") == (0, (1, "a"), 1, 0, 1)
    assert not hasattr(code, "value")


def test_members_of_two_enums_of_one_name_keep_their_own_values():
    members = [enum.IntEnum("Twin", {"A": value}).A for value in (1, 2)]
    assert [int(member) for member in reloaded(members)] == [1, 2]


def test_keys_that_only_a_known_enum_tells_apart_are_reported():
    assert losses_of(statekit.dumps, {"d": {Colour.RED: 1, "RED": 2}}).keys() == {"d"}
    assert losses_of(statekit.dumps, {"s": {Colour.RED, "RED"}}).keys() == {"s"}


def test_keys_that_only_their_identity_tells_apart_are_reported():
    @dataclasses.dataclass(eq=False)
    class Node:
        size: int

    assert losses_of(statekit.dumps, {"d": {Node(1): 1, Node(1): 2}}).keys() == {"d"}
    (key, _) = reloaded({with_attributes(Node(1), cache={}): 1, Node(2): 2})
    assert (key.size, key.cache) == (1, {})


def test_attributes_outside_the_fields_are_kept_with_their_ties():
    ema = np.arange(3.0)
    data = statekit.dumps([with_attributes(Progress(7), ema=ema), ema], strict=True)
    state, alone = statekit.loads(data, type=list[Progress], strict=True)
    assert (state, state.ema) == (Progress(7), alone)
    assert state.ema is alone
    record, alone = statekit.loads(data)
    assert (record.step, record.ema is alone) == (7, True)
    assert statekit.dumps([record, alone]) == data
    assert statekit.dumps(copy.deepcopy([record, alone])) == data


@pytest.mark.parametrize("suffix", ["pt", "pkl"])
def test_attributes_stay_apart_from_the_fields_in_a_pickle(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    assert losses_of(statekit.save, path, with_attributes(Progress(7), ema=np.ones(1))).keys() == {
        ""
    }
    loaded = statekit.load(path, type=Progress, tensors="numpy", strict=True)
    assert vars(loaded) == {"step": 7, "ema": 1}


def test_a_hook_that_makes_an_object_of_a_dict_gets_one_for_a_record():
    @dataclasses.dataclass
    class Arguments:
        progress: "dict | None"
        untouched: dict

        def __post_init__(self):
            self.progress = Progress(**{**self.progress})

    loaded = reloaded(Arguments({"step": 3}, Progress(4)), type=Arguments)
    assert (loaded.progress, loaded.untouched) == (Progress(3), Record("Progress", {"step": 4}))


def test_attributes_are_as_they_were_saved_and_not_as_they_are_derived():
    @dataclasses.dataclass
    class Sized:
        width: int

        def __post_init__(self):
            self.area = self.width**2

        @functools.cached_property
        def cached(self):
            return [self.width]

    sized = Sized(2)
    sized.area, _ = 5, sized.cached
    assert vars(reloaded(sized, type=Sized)) == {"width": 2, "area": 5, "cached": [2]}
    data = statekit.dumps(sized)
    statekit.register(Sized, version=1, upgrade=lambda old, _: setattr(old, "width", 3))
    assert vars(statekit.loads(data)) == {"width": 3, "area": 9, "cached": [2]}


def test_a_derived_attribute_keeps_the_type_that_its_class_gives_it():
    @dataclasses.dataclass
    class Run:
        folder: str

        def __post_init__(self):
            self.paths = [pathlib.Path(self.folder)]
            self.latest = pathlib.Path("none")
            self.recent = collections.deque(maxlen=2)
            self.seen = collections.defaultdict(list)
            self.progress, self.phase = Progress(), Phase.DECAY

        @functools.cached_property
        def cached(self):
            return pathlib.Path("cache"), threading.Lock()

    run = Run("a")
    run.latest, _ = pathlib.Path("b"), run.cached
    run.recent.append(1)
    run.seen["k"].append(2)
    loaded = reloaded(run, type=Run)
    del run.cached
    assert repr(vars(loaded)) == repr(vars(run))


def test_a_named_tuple_that_is_its_own_attribute_is_reported():
    class Node(collections.namedtuple("Node", "size")):
        pass

    node = Node(1)
    node.first = node.second = node
    assert losses_of(statekit.dumps, node).keys() == {"first", "second"}


def test_slots_and_classes_with_a_content_keep_their_attributes():
    class Base:
        __slots__ = ("__extra", "unset")

    @dataclasses.dataclass(slots=True)
    class Slotted(Base):
        size: int

    @dataclasses.dataclass
    class Listed(list):
        size: int

    slotted = Slotted(1)
    slotted._Base__extra = 2
    assert reloaded(slotted, type=Slotted)._Base__extra == 2
    assert reloaded(with_attributes(Listed(1), extra=2), type=Listed).extra == 2


def test_an_attribute_that_cannot_be_stored_is_reported_and_the_rest_is_kept():
    parent = Progress()
    parent.step = [with_attributes(Progress(1), lock=[threading.Lock()], parent=parent, kept=2)]
    found = losses_of(statekit.dumps, {"run": parent})
    assert found.keys() == {"run.step[0].lock", "run.step[0].parent"}
    assert "lock" in found["run.step[0].lock"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert vars(reloaded(parent).step[0]) == {"step": 1, "kept": 2}


def test_objects_that_are_each_others_attributes_lose_only_the_way_back():
    first, second = Progress(1), Progress(2)
    first.other, second.other = second, first
    assert losses_of(statekit.dumps, first).keys() == {"other.other"}


@pytest.mark.parametrize(
    "base",
    [list, tuple, set, str, int, float, collections.deque, pathlib.PurePosixPath],
    ids=lambda cls: cls.__name__,
)
def test_the_attributes_of_other_subclasses_are_reported(base):
    derived = type("Derived", (base,), {})
    assert reloaded(derived()) == reloaded(base())
    assert losses_of(statekit.dumps, [with_attributes(derived(), a=1)]).keys() == {"[0].a"}


def test_shared_attributes_do_not_expand_without_end():
    size = 4000
    note = b"\xcb\x01\x4aattributes"
    names = statekit.dumps({str(at): 0 for at in range(size)})[24:-6]
    body = b"\xc8\xa0\x1f\xde\xcb\x00" + note + b"\xdc" + names
    body += (b"\xde\xcb\x00" + note + b"\xdd\x00") * (size - 1)
    with pytest.raises(statekit.DecodeError, match="limit"):
        statekit.loads(message_of(body))


def message_of(body, version=2):
    lengths = [24 + len(body) + 6] * 2 + [24 + len(body) + 1]
    header = b"\x89SK\n" + bytes([version, 0]) + b"".join(n.to_bytes(6, "little") for n in lengths)
    return (checked := header + body + b"\xff\x00") + checksum(checked)


@pytest.mark.parametrize(
    ("body", "version", "message"),
    [
        (b"\xde\xcb\x00\xcb\x00", 1, "unknown tag"),
        (b"\xde\x01\xcb\x00", 2, "under a note"),
        (b"\xde\xde\xcb\x00\xcb\x00\xcb\x00", 2, "under a note"),
        (b"\xde\xcb\x00\x01", 2, "a dict as a note"),
        (b"\xde\xcb\x00", 2, "a dict as a note"),
        (b"\xde\xcb\x00\xcb\x01\x4aattributes\x01", 2, "dict of attributes"),
    ],
)
def test_a_malformed_note_is_refused(body, version, message):
    with pytest.raises(statekit.DecodeError, match=message):
        statekit.loads(message_of(body, version))


def test_a_note_names_no_class_that_is_then_made():
    loaded = statekit.loads(message_of(b"\xde\xcb\x00\xcb\x01\x45class\x49os.system"))
    assert (type(loaded), loaded) == (dict, {})


def test_the_record_of_a_dict_subclass_has_its_keys(tmp_path):
    weight = statekit.Tensor([1.0])
    record = Record("easy.Dict", {"__entries__": {"w": weight, 3: 4}, "w": weight})
    assert (record["w"], record[3], record.get(3), 3 in record) == (weight, 4, 4, True)
    record.w = weight = statekit.Tensor([2.0])
    assert record.__entries__["w"] is weight
    losses_of(statekit.save, tmp_path / "a.safetensors", {"m": record})
    assert statekit.load(tmp_path / "a.safetensors") == {"m.w": weight, "m.3": 4}
