"""Records, and Python classes that are registered or asked for."""

import copy
import dataclasses
import enum
import pickle
import sys
from typing import AnyStr, Generic, NamedTuple

import numpy as np
import pytest

import statekit
from statekit import Record


def again(value, **options):
    return statekit.loads(statekit.dumps(value), **options)


class Phase(enum.Enum):
    Warm = 1
    Cool = 2


class Rights(enum.Flag):
    Read = 1
    Write = 2


class Point(NamedTuple):
    x: int
    y: int = 7


@dataclasses.dataclass
class Stage:
    phase: Phase = Phase.Warm
    corner: Point | None = None


@dataclasses.dataclass
class Plan:
    stages: list[Stage]
    first: Stage | None = None
    rights: Rights = Rights.Read


@dataclasses.dataclass
class Net:
    weight: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(1))
    bias: statekit.Tensor | None = None
    depth: int = 1


def test_unknown_classes_load_as_records_and_save_back_unchanged():
    data = statekit.dumps(Plan([Stage(Phase.Cool, Point(1))], rights=Rights.Read | Rights.Write))
    plan = statekit.loads(data)
    assert plan.type_name == "Plan"
    assert list(plan) == ["stages", "first", "rights"]
    assert plan["stages"][0].corner == Record("Point", {"x": 1, "y": 7})
    assert (plan.rights.type_name, plan.rights.name) == ("Rights", "Read|Write")
    assert plan.stages[0].phase == "Cool"
    assert repr(plan.stages) == "[Stage(phase=Phase.Cool, corner=Point(x=1, y=7))]"
    assert statekit.dumps(plan) == data
    assert statekit.dumps(pickle.loads(pickle.dumps(plan))) == data
    assert statekit.dumps(copy.deepcopy(plan)) == data


def test_a_record_is_edited_by_item_or_attribute():
    record = Record("R", {"items": 1, "version": 2, "type_name": 3}, type_version=4)
    record.added = 5
    record["a b"] = 6
    del record["version"]
    loaded = again(record)
    assert vars(loaded) == {"items": 1, "type_name": 3, "added": 5, "a b": 6}
    assert (loaded.type_name, loaded.type_version, loaded.items) == ("R", 4, 1)
    with pytest.raises(statekit.NotFoundError, match="'nope'"):
        loaded["nope"]
    with pytest.raises(AttributeError, match="'nope'"):
        _ = loaded.nope


def test_records_can_be_keys():
    (key,) = again({Point(1, 2): "a"})
    assert vars(key) == {"x": 1, "y": 2}
    with pytest.raises(TypeError, match="frozen"):
        key.x = 3


def test_type_builds_the_classes_in_its_annotations():
    stage = Stage(Phase.Cool, Point(1))
    plan = again(Plan([stage], stage, Rights(3)), type=Plan)
    assert plan == Plan([stage], stage, Rights(3))
    assert plan.first is plan.stages[0]
    assert again([stage], type=list[Stage]) == [stage]
    assert again(Rights(0), type=Rights) == Rights(0)


def test_type_takes_dicts_and_member_names():
    data = {"stages": [], "first": {"phase": "Cool", "corner": {"x": 2}}}
    assert again(data, type=Plan) == Plan([], Stage(Phase.Cool, Point(2)))
    with pytest.raises(statekit.ConversionError, match=r"first\.phase: .*Warm, Cool.*'Hot'"):
        again({"stages": [], "first": {"phase": "Hot"}}, type=Plan)


def test_dicts_and_names_fit_their_classes_inside_containers():
    stages = [{"phase": "Cool"}, Stage()]
    assert again({"stages": stages}, type=Plan) == Plan([Stage(Phase.Cool), Stage()])
    loaded = again({"a": stages, "b": stages, 1: None}, type=dict[str, list[Stage] | None])
    assert loaded == {"a": [Stage(Phase.Cool), Stage()], "b": loaded["a"], 1: None}
    assert loaded["a"] is loaded["b"]
    assert again(("Cool",), type=tuple[Phase, ...]) == (Phase.Cool,)
    with pytest.raises(statekit.ConversionError, match=r"a\[1\]\.phase: .*'Hot'"):
        again({"a": [{}, {"phase": "Hot"}]}, type=dict[str, list[Stage]])


def test_dataclasses_of_every_kind_come_back():
    @dataclasses.dataclass(slots=True, frozen=True, kw_only=True)
    class Box(Generic[AnyStr]):
        content: AnyStr

    @dataclasses.dataclass
    class Scaled:
        value: int
        factor: dataclasses.InitVar[int] = 2
        product: int = dataclasses.field(init=False)

        def __post_init__(self, factor):
            self.product = self.value * factor

    assert again(Box(content="a"), type=Box[str]) == Box(content="a")
    assert again(Scaled(2, 5), type=Scaled).product == 10
    with pytest.raises(statekit.ConversionError, match="no default: product"):
        again({"value": 2}, type=Scaled)


@pytest.mark.skipif(sys.version_info < (3, 14), reason="needs annotations that are evaluated late")
def test_an_annotation_may_name_what_only_a_type_checker_imports():
    @dataclasses.dataclass
    class Job:
        stage: Stage
        hook: Absent | None = None  # noqa: F821

    assert again(Job(Stage()), type=Job) == Job(Stage())


def test_type_refuses_another_record():
    with pytest.raises(statekit.ConversionError, match="expected Plan, found a record of type St"):
        again(Stage(), type=Plan)


def test_fields_match_by_name():
    stored = Record("Point", {"gone": [1], "x": 3})
    assert again(stored, type=Point) == Point(3, 7)
    with pytest.raises(statekit.DecodeError, match="missing fields: y; unknown fields: gone"):
        again(stored, type=Point, strict=True)
    with pytest.raises(statekit.ConversionError, match="no default: x"):
        again(Record("Point", {"y": 3}), type=Point)


def test_weights_never_vanish_silently():
    stored = Record("Net", {"wieght": np.ones(2)})
    with pytest.raises(statekit.Error, match="missing fields: weight; unknown fields: wieght"):
        again(stored, type=Net)
    net = again(stored, type=Net, allow_missing_tensors=True, allow_unknown_tensors=True)
    assert net.weight.tolist() == [0]


def test_a_registered_class_upgrades_outer_first_and_once():
    calls = []

    def upgrade_inner(record, version):
        calls.append(("inner", version))
        record.size = record.pop("width")

    def upgrade_outer(record, version):
        calls.append(("outer", version))
        return {"part": record.old_part}

    @dataclasses.dataclass
    class Inner:
        size: int

    @dataclasses.dataclass
    class Outer:
        part: Inner

    statekit.register(Inner, "test.Inner", version=1, upgrade=upgrade_inner)
    statekit.register(Outer, "test.Outer", was="test.Old", version=2, upgrade=upgrade_outer)
    old = Record("test.Old", {"old_part": Record("test.Inner", {"width": 3})}, 1)
    assert again(old) == again(Outer(Inner(3))) == Outer(Inner(3))
    assert calls == [("outer", 1), ("inner", 0)]
    with pytest.raises(statekit.DecodeError, match="version 2 or older, found version 3"):
        again(Record("test.Outer", {}, 3))


def test_post_init_validates_but_does_not_change_stored_fields():
    @statekit.register
    @dataclasses.dataclass
    class Scaled:
        value: int

        def __post_init__(self):
            if self.value < 0:
                raise ValueError("negative")
            self.value *= 2

    assert again(Scaled(2)).value == 4
    with pytest.raises(statekit.ConversionError, match=r"\[0\]: ValueError: negative") as caught:
        again([Record("Scaled", {"value": -1})])
    assert isinstance(caught.value.__cause__, ValueError)


def test_a_plain_class_saves_once_it_is_registered():
    class Meter:
        def __init__(self):
            self.total = 3

    with pytest.raises(statekit.EncodeError, match=r"statekit\.register"):
        statekit.dumps(Meter())
    statekit.register(Meter)
    loaded = again(Meter())
    assert (type(loaded), vars(loaded)) == (Meter, {"total": 3})


def test_two_classes_of_one_name_are_refused():
    first, second = (dataclasses.make_dataclass("Twin", ["a"]) for _ in range(2))
    statekit.register(first)
    statekit.register(first)
    with pytest.raises(statekit.Error, match="'Twin' already stands for"):
        statekit.register(second)
    with pytest.raises(statekit.Error, match="'TensorProperties' already stands for"):
        statekit.register(second, name="TensorProperties")
    assert type(again(second(1), type=second)) is second


def test_loading_imports_and_calls_nothing():
    loaded = again(Record("os.system", {"__class__": "x", "__reduce__": "y"}))
    assert type(loaded) is Record
