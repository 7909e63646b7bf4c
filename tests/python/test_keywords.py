"""The functions and overloads that repeat a list of keywords repeat it exactly."""

import ast
import inspect

import pytest

import statekit
from statekit import _io

LOADING = list(ast.walk(ast.parse(inspect.getsource(_io))))


def parameters(function, *but):
    """All but the first, which is the path or the data."""
    _, *rest = inspect.signature(function).parameters.values()
    return [parameter for parameter in rest if parameter.name not in but]


@pytest.mark.parametrize(
    ("function", "model", "lacking"),
    [
        (statekit.save_async, statekit.save, []),
        (statekit.load_document, statekit.load, ["select"]),
        (statekit.open, statekit.load, ["select"]),
        (statekit.loads, statekit.load, ["select", "progress", "device", "storage_options"]),
    ],
)
def test_a_function_has_the_parameters_of_its_model(function, model, lacking):
    assert parameters(function) == parameters(model, *lacking)


def defined(name):
    kinds = ast.FunctionDef | ast.ClassDef
    return [node for node in LOADING if isinstance(node, kinds) and node.name == name]


def keys_of(typed_dict):
    for node in defined(typed_dict):
        yield from keys_of(node.bases[0].id)
        yield from ((key.target.id, ast.unparse(key.annotation)) for key in node.body)


def annotations_of(function):
    """Without that of ``type``, in which the overloads differ."""
    given = function.args
    found = {each.arg: ast.unparse(each.annotation) for each in given.args + given.kwonlyargs}
    if given.kwarg:
        found.update(keys_of(given.kwarg.annotation.slice.id))
    del found["type"]
    return list(found.items())


@pytest.mark.parametrize("name", ["load", "loads", "load_document"])
def test_the_overloads_have_the_parameters_of_their_function(name):
    typed, untyped, function = map(annotations_of, defined(name))
    assert typed == untyped
    assert dict(typed) == dict(function)
