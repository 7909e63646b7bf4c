"""The package's names, and its answers to the commonest mistakes."""

import argparse
import collections
import copy
import dataclasses
import pickle
import random
import subprocess
import sys
import types
import typing

import numpy as np
import pytest

import statekit
from statekit import DType, Record


def again(value, **options):
    return statekit.loads(statekit.dumps(value), **options)


def test_the_public_names_are_listed_and_belong_to_the_package():
    public = {name: value for name, value in vars(statekit).items() if not name.startswith("_")}
    assert public.keys() == {
        "open",
        *(name for name in statekit.__all__ if not name.startswith("_")),
    }
    assert {value.__module__ for value in public.values() if callable(value)} == {"statekit"}


def test_errors_with_two_classes_show_a_public_name():
    with pytest.raises(statekit.ConversionError) as misfit:
        again(1, type=str)
    with pytest.raises(AttributeError) as frozen:
        statekit.Property({"a": [1]})["a"].append(2)
    assert misfit.exconly().startswith("statekit.DecodeError: ")
    assert frozen.exconly().startswith("statekit.ConversionError: ")
    assert type(pickle.loads(pickle.dumps(frozen.value))) is frozen.type


def test_a_dtype_is_made_from_any_spelling_and_gives_numpys():
    assert {DType(each) for each in ("fp32", np.float32, np.dtype("f4"), 11)} == {DType.Float32}
    assert DType.Int16.numpy() == np.int16
    for wrong in ("flaot32", 99, None, 1.5):
        with pytest.raises(ValueError, match=r"(?i)dtype"):
            DType(wrong)


@pytest.mark.parametrize("cls", [argparse.Namespace, types.SimpleNamespace])
def test_a_namespace_is_saved_as_a_record(cls):
    settings = cls(lr=0.1, dtype=np.dtype("int8"))
    first, second = again([settings, settings])
    name = f"{cls.__module__}.{cls.__name__}"
    assert first is second
    assert first == Record(name, {"lr": 0.1, "dtype": DType.Int8})
    assert statekit.Variable(settings).get() is settings
    settings.itself = settings
    with pytest.raises(statekit.EncodeError, match=r"itself: .*contains itself"):
        statekit.dumps(settings)


@pytest.mark.parametrize(
    ("obj", "remedy"),
    [
        (np.random.default_rng(), "bit_generator.state"),
        (random.Random(), r"getstate\(\)"),
        (collections.UserDict(), r"dict\(\) of it"),
        ({}.keys(), r"list\(\) of it"),
        (np.dtype("U3"), "no such dtype"),
        (len, "code is never stored"),
        (object(), "statekit.register"),
    ],
)
def test_a_refusal_names_the_remedy(obj, remedy):
    with pytest.raises(statekit.EncodeError, match=f"^key: .*; .*{remedy}"):
        statekit.dumps({"key": obj})


class Typed(typing.TypedDict):
    a: int


@dataclasses.dataclass
class Pair:
    a: int


@pytest.mark.parametrize(
    ("stored", "annotation", "expected"),
    [
        ({"a": 1}, Typed, {"a": 1}),
        ({"a": 1}, collections.OrderedDict, collections.OrderedDict(a=1)),
        ({"a": 1}, typing.Annotated[Pair, "note"], Pair(1)),
        ([Pair(1)], list[typing.Annotated[Pair, {"has": "no hash"}]], [Pair(1)]),
        ({"a": 1}, Pair | None, Pair(1)),
        ([1], tuple[int, ...], (1,)),
        ({1}, frozenset[int], frozenset([1])),
        (1, float, 1.0),
        (1, typing.Any, 1),
        (None, Pair | None, None),
        (argparse.Namespace(a=1), argparse.Namespace, argparse.Namespace(a=1)),
    ],
)
def test_type_gives_what_it_names(stored, annotation, expected):
    loaded = again(stored, type=annotation)
    assert (loaded, type(loaded)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("stored", "annotation", "message"),
    [
        (1, "Pair", "expected a class or an annotation as type=, found 'Pair'"),
        (1, Pair(1), "expected a class or an annotation as type="),
        (1, Pair | None, "expected Pair or None, found 'int'"),
        (2**53 + 1, float, "expected float, found 'int'"),
        (True, int, "expected int, found 'bool'"),
    ],
)
def test_type_is_never_ignored(stored, annotation, message):
    with pytest.raises(statekit.ConversionError, match=message):
        again(stored, type=annotation)


@pytest.mark.parametrize(
    ("base", "content"),
    [
        (dict, {"k": [1]}),
        (collections.OrderedDict, {"k": 1}),
        (list, [1, "a"]),
        (tuple, (1, 2)),
        (set, {1}),
        (collections.deque, [1]),
        (int, 5),
        (str, "text"),
    ],
)
def test_a_dataclass_over_a_built_in_class_keeps_its_content(base, content):
    cls = dataclasses.make_dataclass("Derived", ["label"], bases=(base,))
    original = base.__new__(cls, content)
    if base.__hash__ is None:
        base.__init__(original, content)
    original.label = "mine"
    first, second = again([original, original], type=list[cls], strict=True)
    assert (type(first), first.label) == (cls, "mine")
    assert base.__eq__(first, base(content))
    assert first is second
    assert base.__eq__(again({"label": "new"}, type=cls), base())


@pytest.mark.parametrize("base", [Exception, OSError, statekit.NotFoundError])
def test_a_dataclass_that_is_an_exception_loads_as_its_class(base):
    cls = dataclasses.make_dataclass("Diverged", ["step"], bases=(base,))
    error = cls(7)
    error.args = ("the loss is NaN",)
    loaded = again(error, type=cls)
    assert (type(loaded), loaded.step, str(loaded)) == (cls, 7, "the loss is NaN")


def test_register_decorates_with_keywords():
    @statekit.register(name="test.Decorated", version=2)
    @dataclasses.dataclass
    class Decorated:
        a: int

    assert again(Record("test.Decorated", {"a": 1}, 2)) == Decorated(1)
    with pytest.raises(statekit.ConversionError, match=r"write register\(name='Other'\)"):
        statekit.register("Other")
    with pytest.raises(statekit.ConversionError, match="expected a function as upgrade="):
        statekit.register(Decorated, upgrade=1)


def test_a_notebook_may_define_a_class_again():
    cell = "@statekit.register\n@dataclasses.dataclass\nclass Config:\n  a: int = 1\n\n"
    script = f"import dataclasses, statekit\n{cell}old = Config()\n{cell}"
    script += "print(statekit.loads(statekit.dumps(old)) == Config())\n"
    result = subprocess.run([sys.executable, "-i"], input=script, capture_output=True, text=True)
    assert (result.stdout, "Error" in result.stderr) == ("True\n", False)


def test_a_record_wants_its_name_first():
    with pytest.raises(statekit.ConversionError, match=r"write Record\('Name'"):
        Record({"a": 1})


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_value_is_copied_unless_it_holds_code(clone):
    convert = statekit.DataConverter().convert_data
    for obj in (None, 2**80, {"w": np.ones(2)}, statekit.TensorProperties(), statekit.Variable(1)):
        assert clone(convert(obj)) == convert(obj)
    with pytest.raises(statekit.EncodeError, match="function"):
        clone(convert([len]))


@pytest.mark.parametrize(
    ("call", "hint"),
    [
        (lambda: statekit.save({"a": 1}, "run.sk"), r"the path comes first"),
        (lambda: statekit.load(statekit.dumps(1)), "pass that to loads"),
        (lambda: statekit.loads("run.sk"), "load takes a path"),
        (lambda: statekit.load("run.sk", Pair), "pass a class as type="),
    ],
)
def test_arguments_in_the_wrong_place_get_a_hint(call, hint):
    with pytest.raises((TypeError, ValueError), match=hint):
        call()


def test_a_missing_torch_is_not_blamed_on_the_file(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError):
        again(np.ones(1), tensors="torch")


@pytest.mark.parametrize("spec", [">f4", ("i4", [("a", "i2"), ("b", "i2")])])
def test_a_dtype_is_not_saved_without_its_byte_order_or_fields(spec):
    with pytest.raises(statekit.EncodeError, match="save its str or descr"):
        statekit.dumps(np.dtype(spec))
