"""ParamValue, Property, Variable and Scope in Python."""

import copy
import dataclasses
import enum
import gc
import multiprocessing
import os
import pickle
import subprocess
from collections.abc import MutableMapping
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import statekit
from statekit import ParamValue, Property, Record, Scope, Variable


def reloaded(value):
    return statekit.loads(statekit.dumps(value))


def pickled(protocol):
    return lambda value: pickle.loads(pickle.dumps(value, protocol))


COPIERS = {f"pickle{protocol}": pickled(protocol) for protocol in range(6)}
COPIERS |= {"deepcopy": copy.deepcopy, "dumps": reloaded}
each_copier = pytest.mark.parametrize("copier", COPIERS.values(), ids=list(COPIERS))


def every_kind():
    bag = Property({"lr": 0.5, "ids": [2**40], "tag": "a", "mean": np.ones(2)})
    bag.set_strings("none", [])
    bag.set_floats(np.array([1, 2]))
    return bag


def tied_scope():
    weight = np.arange(4, dtype=np.float32)
    parameter = ParamValue("w", value=weight)
    root = Scope()
    root.create_var("w").set(parameter)
    root.create_var("config").set(every_kind())
    child = Scope(root)
    child.create_var("head").set(weight)
    child.create_var("tail").set(weight[2:])
    child.create_var("group").set({"parameters": [parameter]})
    child.create_var("empty")
    return child


def sharing_scope():
    """A loaded scope whose variables hold one record."""
    shared = Record("Counter", {"count": 1})
    variables = {"a": shared, "b": [shared], "c": [shared]}
    stored = {name: Record("Variable", {"value": value}) for name, value in variables.items()}
    return reloaded(Record("Scope", {"variables": stored, "parent": None}))


def test_a_clone_survives_pickling():
    p = statekit.ParamValue()
    p.name = "w"
    p.requires_grad = False
    p.layerwise_parallel = True
    assert pickle.loads(pickle.dumps(p.clone())).name == "w"


def test_a_child_sees_its_parents_variables():
    root = statekit.Scope(None)
    child = statekit.Scope(root)
    root.create_var("n").set_int(3)
    assert child.get_var("n").is_int()
    assert child.get_var("n").get_int() == 3
    assert child.get_var("x") is None


def test_tensor_properties_have_real_enums():
    t = statekit.TensorProperties([2, 3], statekit.GPU, statekit.Int8, 1)
    assert isinstance(t.dtype, enum.Enum)
    assert t.dtype is statekit.dtype_t.Int8
    assert t.shape == (2, 3)


def test_entries_have_names_or_positions():
    b = statekit.Property()
    b.set_int64s("ids", [2**40])
    b.set_float(0.5)
    assert list(b.get_int64s("ids")) == [2**40]
    assert b.get_float(1) == 0.5
    assert b.names() == ["ids"]


def test_lineage_is_recorded_and_read_only():
    source = ParamValue("w", value=np.ones(2))
    source.note = "kept"
    clone = source.clone()
    assert (clone.cloned, clone.be_cloned, clone.note) == (True, False, "kept")
    assert (source.cloned, source.be_cloned_index) == (False, [clone.cloned_index])
    assert clone.value == source.value
    assert not clone.value.shares_storage(source.value)
    for name in ("cloned", "cloned_index", "be_cloned", "be_cloned_index"):
        with pytest.raises(AttributeError):
            setattr(clone, name, getattr(source, name))


def test_a_frozen_parameter_keeps_its_python_attribute():
    scope = Scope()
    scope.create_var("w").set(ParamValue("w", requires_grad=False, value=np.ones(2)))
    scope.get_var("w").get().note = [1]
    again = pickle.loads(pickle.dumps(scope))
    assert again == scope
    assert again.get_var("w").get().note == [1]
    with pytest.raises(statekit.EncodeError, match=r"variables\.w\.value"):
        statekit.dumps(scope)


def test_a_property_is_a_mutable_mapping():
    bag = every_kind()
    assert isinstance(bag, MutableMapping)
    assert (len(bag), bag.size()) == (5, 6)
    bag["lr"] = [1, 2.5]
    bag.update(step=np.int32(3))
    del bag["mean"]
    assert bag.pop("tag") == "a"
    assert dict(bag) == {"lr": [1, 2.5], "ids": [2**40], "none": [], "step": 3}
    assert list(bag.values()) == [[1, 2.5], [2**40], [], 3]
    assert bag.get_floats(3) == [1, 2]
    assert bag.variables()["step"].get_int() == 3
    assert ("lr" in bag, 0 in bag, bag.get("missing", 7)) == (True, False, 7)
    with pytest.raises(statekit.Error, match="frozen"):
        bag["ids"].append(1)


def test_the_values_of_a_property_give_variables_by_name():
    bag = Property({"lr": 0.5, "ids": [2**40]})
    values = bag.values()
    assert (list(values), 0.5 in values, len(values)) == ([0.5, [2**40]], True, 2)
    assert values["lr"].get_float() == 0.5
    assert dict(values) == dict(values.items()) == bag.variables()
    values["lr"].set(1)
    assert bag["lr"] == 0.5
    with pytest.raises(KeyError):
        values["missing"]


def test_paddles_spellings():
    bag = Property()
    bag.set_float(name="f", var=1)
    bag.set_int(name="i", val=2**40)
    bag.set_ints("none", [])
    assert (bag.get_float("f"), bag.get_int64("i"), bag.get_int64s("none")) == (1.0, 2**40, [])
    root = Scope()
    assert root.var("n") is root.new_scope().find_var("n")


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda bag: bag.set_int64("lr", True), statekit.ConversionError),
        (lambda bag: bag.set_int64("lr", 2**63), statekit.ConversionError),
        (lambda bag: bag.set_int64s("lr", [1, 1.5]), statekit.ConversionError),
        (lambda bag: bag.set_strings("lr", "text"), statekit.ConversionError),
        (lambda bag: bag.set_float("lr", 1e300), statekit.ConversionError),
        (lambda bag: bag.update(lr=["a", 1]), statekit.ConversionError),
        (lambda bag: bag.update(lr=None), statekit.ConversionError),
        (lambda bag: bag.get_int64("lr"), statekit.ConversionError),
        (lambda bag: bag.get_floats("none"), statekit.ConversionError),
        (lambda bag: bag.get_float(6), statekit.NotFoundError),
        (lambda bag: bag["missing"], statekit.NotFoundError),
    ],
)
def test_what_does_not_fit_an_entry_changes_nothing(call, error):
    bag = every_kind()
    with pytest.raises(error):
        call(bag)
    assert bag == every_kind()


def test_a_copied_property_has_a_new_id():
    bag = every_kind()
    again = copy.copy(bag)
    assert again == bag
    assert again.id() != bag.id()
    assert again.original_id() == bag.id()


@pytest.mark.parametrize(
    ("word", "value"),
    [
        ("bool", True),
        ("int", 2**64),
        ("float", 0.1),
        ("string", "a"),
        ("tensor", statekit.Tensor([1])),
    ],
)
def test_a_variable_tells_kinds_apart(word, value):
    variable = Variable()
    getattr(variable, f"set_{word}")(value)
    for each in (variable, reloaded(variable)):
        words = ("bool", "int", "float", "string", "tensor")
        assert [other for other in words if getattr(each, f"is_{other}")()] == [word]
        assert getattr(each, f"get_{word}")() == each.get() == value


def test_a_variable_refuses_another_kind():
    variable = Variable(1.5)
    with pytest.raises(statekit.ConversionError):
        variable.set_int(True)
    with pytest.raises(statekit.ConversionError):
        variable.get_int()
    variable.clear()
    with pytest.raises(statekit.NotFoundError):
        variable.get()
    assert reloaded(variable).empty()
    assert reloaded(Variable(None)).get() is None


def test_a_change_to_what_get_gives_takes_effect():
    variable = reloaded(Variable({"steps": [1]}))
    variable.get()["steps"].append(2)
    assert variable.get() is variable.get()
    assert reloaded(variable).get() == {"steps": [1, 2]}
    assert repr(variable) == "Variable(value={'steps': [1, 2]})"


class Side(enum.Enum):
    LEFT = 1


class Span(NamedTuple):
    start: int
    side: Side


@dataclasses.dataclass
class Plan:
    steps: list


@pytest.mark.parametrize(
    "value", [Side.LEFT, Span(1, Side.LEFT), Plan([1]), {Side.LEFT: [Plan([Span(2, Side.LEFT)])]}]
)
def test_a_variable_gives_back_the_classes_that_it_was_set_to(value):
    variable = Variable(value)
    saved = reloaded(variable)
    assert (type(variable.get()), variable.get()) == (type(value), value)
    assert variable == saved == reloaded(variable)


def test_a_change_to_a_dataclass_in_a_variable_takes_effect():
    plan = Plan([1])
    variable = Variable(plan)
    variable.get().steps.append(2)
    assert (plan.steps, reloaded(variable).get().steps) == ([1], [1, 2])


def test_what_cpp_holds_comes_frozen():
    variable = every_kind().variables()["ids"]
    with pytest.raises(statekit.Error, match="frozen"):
        variable.get().append(1)
    variable.set([*variable.get(), 1])
    assert variable.get() == [2**40, 1]


def test_an_unknown_object_is_held_but_not_saved():
    variable = Variable([os])
    assert variable.get()[0] is os
    with pytest.raises(statekit.EncodeError, match=r"value\[0\]: .* opaque module"):
        statekit.dumps(variable)


@each_copier
def test_variables_of_one_load_stay_tied_after_an_edit(copier):
    scope = sharing_scope()
    scope.get_var("a").get().count = 2
    assert scope.get_var("b").get()[0] is scope.get_var("a").get()
    again = copier(scope)
    assert again.get_var("c").get()[0] is again.get_var("a").get()
    assert again.get_var("b").get()[0] is again.get_var("a").get()
    assert again.get_var("a").get().count == 2


def test_threads_get_one_object():
    scope = sharing_scope()
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda name: scope.get_var(name).get()[0], "bcbc" * 8))
    assert all(each is scope.get_var("a").get() for each in found)


@each_copier
def test_a_scope_is_copied_with_its_ties(copier):
    original = tied_scope()
    scope = copier(copier(original))
    assert reloaded(scope) == scope == original
    parameter, head = scope.get_var("w").get(), scope.get_var("head").get()
    assert scope.get_var("group").get()["parameters"][0] is parameter
    assert head.shares_storage(parameter.value)
    assert head.shares_storage(scope.get_var("tail").get())
    assert not head.shares_storage(original.get_var("head").get())
    assert scope.parent.local_var_names() == ["config", "w"]


@each_copier
def test_what_is_copied_beside_a_scope_stays_its_own(copier):
    original = tied_scope()
    parts = original.parent, original.get_var("empty"), original.get_var("w").get()
    scope, (parent, variable, parameter) = copier((original, parts))
    assert scope.parent is parent
    assert scope.get_var("empty") is variable
    assert scope.get_var("w").get() is parameter


def test_a_shallow_copy_has_the_same_variables():
    scope = tied_scope()
    again = copy.copy(scope)
    assert again.parent is scope.parent
    assert again.get_var("head") is scope.get_var("head")
    again.erase("head")
    assert scope.has_var("head")


def test_objects_travel_to_a_spawned_worker_and_back():
    objects = [tied_scope(), every_kind(), ParamValue("w").clone(), Variable([1])]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(copy.copy, objects).result() == objects


def test_a_variable_outlives_its_scope():
    scope = Scope(Scope())
    scope.parent.create_var("n").set([1])
    variable = scope.get_var("n")
    del scope
    gc.collect()
    assert variable.get() == [1]


def test_scopes_shadow_list_rename_and_erase():
    root = Scope()
    child = root.new_scope()
    outer = root.create_var("gen/w")
    assert child.create_var("gen/w") is outer
    inner = child.create_local_var("gen/w")
    assert (child.find_scope("gen/w") is child, child.find_scope(outer) is root) == (True, True)
    child.create_var("gen/b")
    child.create_var("disc/w")
    assert child.local_var_names("gen/") == ["gen/b", "gen/w"]
    child.rename("gen/w", "w")
    assert child.local_vars("w") == {"w": inner}
    assert child.erase(["gen/b", "unknown"]) == 1
    name, _ = child.create_temp_var()
    assert child.erase(name)
    assert child.erase_except([inner]) == 1
    assert (child.size(), child.root() is root, root.parent) == (1, True, None)


def test_a_scope_goes_from_cpp_to_python_and_back(tmp_path):
    program = Path(os.environ["STATEKIT_BUILD_DIR"], "examples", "scope_round_trip")
    if not program.exists():
        pytest.skip("the examples are not built")
    path = tmp_path / "run.sk"
    subprocess.run([program, "save", path], check=True)

    scope = statekit.load(path)
    schedule = scope.get_var("schedule").get()
    assert (type(schedule), schedule.type_name, schedule.steps) == (Record, "Schedule", 100)
    schedule.steps = 7
    scope.get_var("schedule").set(copy.copy(schedule))
    scope.get_var("config").get()["dropout"] = 0.25
    scope.get_var("embedding").get().name = "tokens"
    scope.get_var("embedding").get().value.numpy()[0, 1] = 9
    statekit.save(path, scope)

    shown = subprocess.run([program, "show", path], check=True, capture_output=True, text=True)
    assert shown.stdout.splitlines() == [
        "Cosine over 7 steps",
        "Property(entries={'dropout': 0.25})",
        "trains tokens: true",
        "head [1.0, 3.0, 5.0, 9.0, 4.0, 6.0] is tied: true",
    ]
