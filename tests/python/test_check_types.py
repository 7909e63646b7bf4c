"""``check_types`` holds the values of Python's classes to their annotations."""

import argparse
import collections
import dataclasses
import datetime
import enum
import io
import numbers
import os
import pathlib
import re
import sys
import typing
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Optional, TypedDict

import bind_probe
import numpy as np
import numpy.typing as npt
import pytest

import statekit
from statekit import DType, EnumMember, Record


class Color(enum.Enum):
    Red = 1
    Green = 2


class Level(enum.IntEnum):
    Low = 1


@dataclasses.dataclass
class Stage:
    steps: int = 0
    rate: float = 0.0


@dataclasses.dataclass
class Ramp:
    slope: float


class Point(NamedTuple):
    x: float
    y: float = 0.0


class Options(TypedDict, total=False):
    rate: float


class Required(Options):
    name: str


T = typing.TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Box(typing.Generic[T]):
    content: T
    more: "tuple[T, ...]" = ()


@dataclasses.dataclass(frozen=True)
class Rows(Box[list[T]]):
    label: T | None = None


@dataclasses.dataclass(frozen=True)
class Rates(Rows[float]):
    pass


Tree = int | list["Tree"]
Steps = typing.NewType("Steps", int)
Number = typing.TypeVar("Number", int, float)
DAY = datetime.date(2025, 1, 2)


def again(value, cls, **options):
    return statekit.loads(statekit.dumps(value), type=cls, check_types=True, **options)


def holder_of(hint):
    holder = dataclasses.make_dataclass("Holder", [("field", hint)])
    holder.__module__ = __name__
    return holder


def as_field(value, hint, **options):
    return again(Record("Holder", {"field": value}), holder_of(hint), **options).field


FITS = [
    (int, 2**70, 2**70),
    (bool, True, True),
    (float, 2**53, float(2**53)),
    (complex, 1, 1 + 0j),
    (complex, 0.5, 0.5 + 0j),
    (str, b"text", "text"),
    (bytes, [1, 255], b"\x01\xff"),
    (bytearray, b"a", bytearray(b"a")),
    (None, None, None),
    (Any, {"a": [True]}, {"a": [True]}),
    (object, True, True),
    (numbers.Real, 1, 1),
    (np.float32, np.float32(0.5), 0.5),
    (np.int64, 3, 3),
    (np.uint8, 255, 255),
    (np.float16, float("inf"), float("inf")),
    (np.float32, 0.1, 0.1),
    (np.number, np.int8(3), 3),
    (np.generic, np.float32(0.5), 0.5),
    (str | bytearray, bytearray(b"a"), bytearray(b"a")),
    (Box, Box("a", (1,)), Box("a", (1,))),
    (Box[float], Box(1, [2]), Box(1.0, (2.0,))),
    (Box[Box[Stage]], {"content": {"content": {}}}, Box(Box(Stage()))),
    (Rows[float], Rows([1], label=2), Rows([1.0], label=2.0)),
    (Rates, {"content": [1]}, Rates([1.0])),
    ("Annotated[float, OutOfReach(gt=0)]", 1, 1.0),
    (list, (1, "a"), [1, "a"]),
    (list[float], (1, 2.5), [1.0, 2.5]),
    (typing.List[list[int]], [(1,), []], [[1], []]),  # noqa: UP006
    (tuple, [1], (1,)),
    (tuple[()], [], ()),
    (tuple[float, str], [1, "a"], (1.0, "a")),
    (tuple[float, ...], [1, 2], (1.0, 2.0)),
    (set[float], [1], {1.0}),
    (frozenset[int], {1}, frozenset({1})),
    (set[tuple[int, float]], [[1, 2]], {(1, 2.0)}),
    (collections.deque[int], [1], collections.deque([1])),
    (dict[int, float], {"-7": 1, 8: 2}, {-7: 1.0, 8: 2.0}),
    (dict[Color, int], {"Red": 1}, {Color.Red: 1}),
    (dict[str, float], collections.OrderedDict(a=1), collections.OrderedDict(a=1.0)),
    (collections.OrderedDict[str, int], {"a": 1}, collections.OrderedDict(a=1)),
    (collections.Counter[str], {"a": 1}, collections.Counter(a=1)),
    (collections.defaultdict[str, float], {"a": 1}, {"a": 1.0}),
    (Sequence[float], (1,), (1.0,)),
    (Sequence[int], range(3), range(3)),
    (Iterable[float], {1}, {1.0}),
    (Collection[str], {"a": 1}, {"a": 1}),
    (Mapping[str, float], {"a": 1}, {"a": 1.0}),
    (statekit.Shape, [2, 3], statekit.Shape((2, 3))),
    (Optional[float], None, None),  # noqa: UP045
    (float | None, 1, 1.0),
    (float | int, 1, 1),
    (float | bool, True, True),
    (Color | str, "Red", "Red"),
    (Color | int, "Red", Color.Red),
    (list[float] | list[int], [1], [1]),
    (list[float] | tuple[float, ...], (1,), (1.0,)),
    (Ramp | Stage, {"steps": 1}, Stage(1)),
    (Ramp | Stage, Stage(1), Stage(1)),
    (Literal["a", 1], 1, 1),
    (Literal[Color.Red], "Red", Color.Red),
    (Color, Color.Green, Color.Green),
    (Level, 1, Level.Low),
    (int, Level.Low, 1),
    (DType, "bfloat16", DType.BFloat16),
    (np.dtype, np.dtype("int8"), np.dtype("int8")),
    (pathlib.Path, pathlib.Path("a/b"), pathlib.Path("a/b")),
    (os.PathLike, "a", pathlib.Path("a")),
    (datetime.date, DAY, DAY),
    (argparse.Namespace, argparse.Namespace(a=1), argparse.Namespace(a=1)),
    (Stage, {"rate": 1}, Stage(0, 1.0)),
    (tuple[Stage, Point], [{}, {"x": 1}], (Stage(), Point(1.0))),
    (bind_probe.Item, {"size": 2, "mode": "Train"}, bind_probe.Item(2, mode="Train")),
    (bind_probe.Mode, "Eval", bind_probe.Mode.Eval),
    (Required, {"name": "a", "rate": 1}, {"name": "a", "rate": 1.0}),
    (Annotated[float, []], 1, 1.0),
    (list[Annotated[float, []]], [1], [1.0]),
    (typing.Final[float], 1, 1.0),
    (Steps, 1, 1),
    (Number, 0.5, 0.5),
    (typing.TypeVar("T"), "a", "a"),
    ("list[Point] | None", [Point(1, 2)], [Point(1.0, 2.0)]),
    (list["float"], [1], [1.0]),
    (Tree, (1, (2, ())), [1, [2, []]]),
]


@pytest.mark.parametrize(("hint", "stored", "wanted"), FITS, ids=lambda each: str(each)[:30])
def test_what_fits_comes_as_the_annotation_says(hint, stored, wanted):
    found = as_field(stored, hint)
    assert (type(found), repr(found)) == (type(wanted), repr(wanted))


MISFITS = [
    (int, True, ": expected int, found bool"),
    (int, 1.0, ": expected int, found float"),
    (int, None, ": expected int, found None"),
    (bool, 1, ": expected bool, found int"),
    (float, True, ": expected float, found bool"),
    (float, 2**53 + 1, ": expected float, found 9007199254740993, which it cannot hold exactly"),
    (float, 2**2000, ": expected float, found <int of 2001 bits>"),
    (float, "1", ": expected float, found str"),
    (numbers.Real, False, ": expected Real, found bool"),
    (np.int64, 0.5, ": expected int64, found float"),
    (np.uint8, 256, ": expected uint8, found 256, which is out of its range"),
    (np.float32, 1e300, ": expected float32, found 1e+300, which is out of its range"),
    (np.number, True, ": expected number, found bool"),
    (Box[int], Box("a"), ".content: expected int, found str"),
    (Box[int], {"content": 1, "more": [None]}, ".more[0]: expected int, found None"),
    (Rows[int], Rows([1], label="a"), ".label: expected int, found str"),
    (Rates, Rates(["a"]), ".content[0]: expected float, found str"),
    ("np.nothing", 1, ": expected an annotation that can be evaluated, found 'np.nothing' ("),
    (list["a b"], [1], ": expected an annotation that can be evaluated, found 'a b' ("),  # noqa: F722
    (str, b"\xff", ": expected str, found bytes"),
    (str, Color.Red, ": expected str, found a member of Color"),
    (bytes, "a", ": expected bytes, found str"),
    (bytes, [256], ": expected bytes, found list"),
    (None, 0, ": expected None, found int"),
    (list[int], {1}, ": expected list, found set"),
    (Sequence[str], "ab", ": expected Sequence, found str"),
    (Collection[int], {"a": 1}, "[0]: expected int, found str"),
    (list[list[int]], [[1], [2, "a"]], "[1][1]: expected int, found str"),
    (tuple[int, int], (1,), ": expected 2 elements, found 1"),
    (tuple[()], (1,), ": expected 0 elements, found 1"),
    (set[int], [1, 1], ": expected keys that stay distinct in Python, found 1"),
    (dict[str, int], {"a.b": None}, "['a.b']: expected int, found None"),
    (dict[int, int], {"07": 1}, "['07']: expected int, found str"),
    (dict[int, int], {"7": 1, 7: 2}, ": expected keys that stay distinct"),
    (dict[str, int], Stage(), ": expected dict, found a record of type Stage"),
    (collections.Counter[str], {"a": "b"}, ".a: expected int, found str"),
    (statekit.Shape, [0.5], "[0]: expected int, found float"),
    (int | None, "a", ": expected int, found str"),
    (int | str | None, 0.5, ": expected int or str or None, found float"),
    (int | list[int], [0.5], "[0]: expected int, found float"),
    (Literal["a", 1], True, ": expected 'a' or 1, found True"),
    (Literal["a", 1], "b", ": expected 'a' or 1, found 'b'"),
    (Color, "Blue", ": expected a member of Color (Red, Green), found 'Blue'"),
    (Color, 1, ": expected Color, found int"),
    (Color, EnumMember("Paint", "Red"), ": expected Color, found a member of Paint"),
    (Level, True, ": expected Level, found bool"),
    (DType, "flaot32", ": expected the name of a dtype"),
    (np.ndarray, [1.0], ": expected ndarray, found list"),
    (statekit.TensorLike, None, ": expected TensorLike, found None"),
    (list[float], np.ones(2), ": expected list, found tensor"),
    (pathlib.Path, 1, ": expected Path, found int"),
    (Stage, [1], ": expected Stage, found list"),
    (Stage, Record("Other"), ": expected Stage, found a record of type Other"),
    (Stage, Stage("a"), ".steps: expected int, found str"),
    (tuple[Stage], [{"rate": "a"}], "[0].rate: expected float, found str"),
    (Ramp, {}, ": missing fields that have no default: slope"),
    (bind_probe.Item, {"size": 300}, ".size: expected int8 (-128 to 127), found 300"),
    (Required, {"rate": 1.0}, ": expected Required, found a dict without 'name'"),
    (Options, {"rate": "a"}, ".rate: expected float, found str"),
    (Steps, 0.5, ": expected int, found float"),
    (Number, "a", ": expected int or float, found str"),
    (Tree, [1, [["a"]]], "[1][0][0]: expected int or list, found str"),
    ("Nowhere", 1, ": expected Nowhere, found int; its module has no such name"),
]


@pytest.mark.parametrize(("hint", "stored", "message"), MISFITS, ids=lambda each: str(each)[:30])
def test_a_misfit_says_where_what_was_wanted_and_what_was_found(hint, stored, message):
    with pytest.raises(statekit.ConversionError, match="^field" + re.escape(message)) as caught:
        as_field(stored, hint)
    assert caught.value.path == "field" + message.partition(": ")[0]
    assert isinstance(caught.value, statekit.DecodeError)


SAMPLES = [None, True, 1, 0.5, 2**53 + 1, "Train", b"a", [], [1], (1,), [True], {"a"}, ["a", "a"]]
SAMPLES += [{}, {"size": "a"}, Color.Red, bind_probe.Mode.Eval, [{}], Record("Other")]


@pytest.mark.parametrize(
    ("field", "hint"),
    [
        ("numbers", list[int]),
        ("tags", set[str]),
        ("inner", bind_probe.Item),
        ("shared", bind_probe.Item | None),
        ("items", list[bind_probe.Item]),
        ("tensors", dict[str, statekit.Tensor]),
        ("extra", Any),
    ],
)
def test_an_annotation_takes_what_its_twin_in_cpp_takes(field, hint):
    def fits(load):
        try:
            load()
        except statekit.ConversionError:
            return False
        return True

    for sample in SAMPLES + [[each] for each in SAMPLES]:
        in_cpp = fits(
            lambda s=sample: again({field: s}, bind_probe.Holder, allow_missing_tensors=True)
        )
        assert fits(lambda s=sample: as_field(s, hint)) == in_cpp, sample


def test_it_is_off_by_default_and_takes_only_a_bool():
    data = statekit.dumps(Stage("many"))
    assert statekit.loads(data, type=Stage) == Stage("many")
    with pytest.raises(statekit.ConversionError, match="check_types to be True or False"):
        statekit.loads(data, check_types="yes")


@pytest.mark.parametrize("suffix", [".sk", ".json", ".pt", ".pkl"])
@pytest.mark.parametrize("load", [statekit.load, statekit.load_document])
def test_files_of_any_format_are_checked(tmp_path, suffix, load):
    path = tmp_path / f"plan{suffix}"
    statekit.save(path, {"field": {"a": [{"steps": 1}, {"steps": 0.5}]}})
    with pytest.raises(statekit.DecodeError, match=r"plan.*: field.a\[1\].steps: expected int"):
        load(path, type=holder_of(dict[str, list[Stage]]), check_types=True)


def test_the_whole_is_held_to_its_annotation():
    data = statekit.dumps([(1, 2)])
    assert statekit.load(io.BytesIO(data), type=list[list[int]], check_types=True) == [[1, 2]]
    with pytest.raises(statekit.ConversionError, match=r"^\[0\]\[1\]: expected str, found int"):
        statekit.loads(data, type=list[tuple[int, str]], check_types=True)
    with pytest.raises(statekit.ConversionError, match="a class or an annotation as type="):
        statekit.loads(data, type=5, check_types=True)


@pytest.mark.parametrize("style", ["statekit", "numpy"])
@pytest.mark.parametrize("hint", [np.ndarray, npt.NDArray[np.float64], "missing.Tensor | None"])
def test_any_tensor_fits_a_tensors_annotation(style, hint):
    found = as_field(np.ones(2), hint, tensors=style)
    assert type(found) is (np.ndarray if style == "numpy" else statekit.Tensor)


def test_a_dict_that_becomes_a_class_keeps_the_rules_for_fields():
    with pytest.raises(statekit.ConversionError, match=r"^field\[0\].*unknown fields: weight"):
        as_field([{"weight": np.ones(1)}], tuple[Stage])
    with pytest.raises(statekit.ConversionError, match="missing fields: rate"):
        as_field([{"steps": 1}], tuple[Stage], strict=True)


def test_hooks_see_only_what_fits_and_defaults_are_not_checked():
    seen = []

    @dataclasses.dataclass
    class Job:
        rate: float
        seed: int = None

        def __post_init__(self):
            seen.append(self.rate)

    with pytest.raises(statekit.ConversionError):
        again({"rate": "a"}, Job)
    assert again({"rate": 1}, Job).seed is None
    assert repr(seen) == "[1.0]"


def test_registered_classes_are_checked_wherever_they_are():
    @statekit.register(name="CheckedPlain")
    class Plain:
        stage: Stage
        rate: "float"

    @statekit.register(name="CheckedStateful")
    class Stateful:
        rate: float

        def __getstate__(self):
            return [self.rate]

        def __setstate__(self, state):
            (self.rate,) = state

    plain, stateful = Plain(), Stateful()
    plain.stage, plain.rate, plain.free, stateful.rate = Stage(1), 2, "any", 3
    first, second = again([plain, stateful], None)
    assert repr(vars(first)) == "{'stage': Stage(steps=1, rate=0.0), 'rate': 2.0, 'free': 'any'}"
    assert repr(second.rate) == "3.0"
    for broken in plain, stateful:
        broken.rate = "a"
        with pytest.raises(statekit.ConversionError, match=r"^at.rate: expected float, found str"):
            again({"at": broken}, None)


def test_an_upgrade_runs_before_the_check():
    def upgrade(stored, version):
        stored.size = int(stored.size)

    @statekit.register(name="CheckedUpgrade", version=1, upgrade=upgrade)
    @dataclasses.dataclass
    class Config:
        size: int

    assert again(Record("CheckedUpgrade", {"size": "7"}), None) == Config(7)


def test_an_attribute_that_has_become_a_field_is_checked():
    old = dataclasses.make_dataclass("Stage", ["steps"])(1)
    old.rate = "a"
    with pytest.raises(statekit.ConversionError, match=r"^rate: expected float"):
        again(old, Stage)


def test_a_name_that_is_out_of_reach_spoils_no_other_annotation():
    @dataclasses.dataclass
    class Node:
        size: "int"
        next: "Node | None" = None
        other: "Local | None" = None  # noqa: F821

    assert again(Node(1, Node(2)), Node) == Node(1, Node(2))
    with pytest.raises(statekit.ConversionError, match=r"^next.size: expected int"):
        again({"size": 1, "next": {"size": "a"}}, Node)


def test_type_arguments_never_change_what_another_annotation_holds():
    box = Box(1)
    assert repr(again((box, box), tuple[Box[int], Box[float]])) == repr((Box(1), Box(1.0)))


def test_the_whole_is_held_to_its_type_arguments():
    assert repr(again(Box(1), Box[float])) == repr(Box(1.0))
    with pytest.raises(statekit.ConversionError, match=r"^content: expected int, found str"):
        again(Box("a"), Box[int])


@pytest.mark.skipif(sys.version_info < (3, 11), reason="needs Self, and these to be generic")
def test_self_and_generic_tuples_and_dicts():
    @dataclasses.dataclass
    class Link:
        next: "typing.Self | None" = None

    class Pair(NamedTuple, typing.Generic[T]):
        first: T

    class Base(TypedDict, typing.Generic[T]):
        first: T

    class Derived(Base[float], typing.Generic[T]):
        second: T

    assert repr(as_field({"first": 1}, Pair[float])) == "Pair(first=1.0)"
    assert repr(again({"first": 1, "second": 1}, Derived[int])) == "{'first': 1.0, 'second': 1}"
    with pytest.raises(statekit.ConversionError, match=r"^next: expected Link, found int"):
        again(Link(5), Link)


def test_what_is_shared_stays_shared_and_is_checked_once():
    nest, hint = [1], list[float]
    for _ in range(40):
        nest, hint = [nest, nest], list[hint]
    found = as_field(nest, hint)
    for _ in range(40):
        assert found[0] is found[1]
        found = found[0]
    assert repr(found) == "[1.0]"
    shared = [1]
    first, second = again([{"field": shared}, {"field": shared}], list[holder_of(list[float])])
    assert first.field is second.field


def test_keys_that_collide_are_refused_as_in_any_load():
    with pytest.raises(statekit.DecodeError, match=r"colli|limit"):
        as_field([n * (2**61 - 1) for n in range(30_000)], set[int])


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs the type statement")
def test_aliases_may_be_generic_and_recursive():
    names = {}
    exec("type Nest[T] = T | list[Nest[T]]", names)
    assert repr(as_field([1, [2]], names["Nest"][float])) == "[1.0, [2.0]]"
    with pytest.raises(statekit.ConversionError, match=r"^field\[1\]\[0\]: expected float or"):
        as_field([1, ["a"]], names["Nest"][float])
