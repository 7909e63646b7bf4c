"""Variables that C++ and Python both use."""

import dataclasses
import subprocess
import sys

import pytest
import runtime_probe as cpp

import statekit
from statekit import ParamValue, Record, Scope, Variable


def test_an_int_is_one_whichever_language_set_it():
    variable = Variable()
    variable.set_int(3)
    assert cpp.get_int(variable) == 3
    cpp.set_int(variable, 4)
    assert (variable.is_int(), variable.is_float(), variable.get_int()) == (True, False, 4)
    variable.set_float(3)
    assert cpp.get_int(variable) == -1


def test_a_bound_object_is_one_object_on_both_sides():
    parameter = ParamValue()
    variable = Variable(parameter)
    assert cpp.parameter(variable) is parameter
    cpp.rename(variable, "w")
    assert parameter.name == "w"
    assert variable.get() is parameter

    cpp.set_parameter(variable)
    variable.get().requires_grad = False
    assert "requires_grad=False" in repr(variable)


def test_a_committed_object_stays_tied_to_other_variables():
    parameter, scope = ParamValue(), Scope()
    for name in "ab":
        scope.create_var(name).set(parameter)
    cpp.rename(scope.get_var("a"), "w")
    again = statekit.loads(statekit.dumps(scope))
    assert again.get_var("a").get() is again.get_var("b").get()


def test_cpp_reads_a_list_as_python_has_left_it():
    parameter = ParamValue("first")
    variable = Variable([parameter])
    assert cpp.first_shared(variable) is parameter
    assert cpp.first_name(variable) == "first"
    variable.get().insert(0, ParamValue("second"))
    assert cpp.first_shared(variable) is variable.get()[0]
    assert cpp.first_name(variable) == "second"
    variable.get()[0] = 1
    with pytest.raises(statekit.ConversionError, match=r"\[0\]: expected ParamValue, found int"):
        cpp.first_name(variable)


def loaded_scope(shared):
    variables = {
        "a": Record("Variable", {"value": shared}),
        "b": Record("Variable", {"value": [shared]}),
    }
    return statekit.loads(statekit.dumps(Record("Scope", {"variables": variables})))


@pytest.mark.parametrize("cpp_first", [False, True])
def test_a_loaded_parameter_is_made_once(cpp_first):
    scope = loaded_scope(ParamValue())
    if cpp_first:
        assert cpp.parameter(scope.get_var("a")) is scope.get_var("b").get()[0]
    else:
        assert scope.get_var("b").get()[0] is cpp.parameter(scope.get_var("a"))


def test_python_sees_what_cpp_did_to_a_shared_struct():
    scope = loaded_scope(Record("Counter", {"count": 1}))
    assert cpp.count_up(scope.get_var("a")) == 2
    assert scope.get_var("b").get()[0].count == 2


def test_cpp_sees_what_python_did_to_a_shared_struct():
    scope = loaded_scope(Record("Counter", {"count": 1}))
    scope.get_var("b").get()[0].count = 5
    assert cpp.count_up(scope.get_var("a")) == 6


def test_python_sees_what_cpp_did_to_a_dataclass():
    variable = Variable(dataclasses.make_dataclass("Counter", ["count"])(1))
    assert cpp.count_up(variable) == 2
    assert variable.get().count == 2


@pytest.mark.parametrize(
    "check",
    [
        "cpp.read_in_two_threads(Variable({'gate': {}, 'parameter': ParamValue()}))",
        "cpp.wrapped_call(lambda: 1).kind == 'deferred'",
    ],
)
def test_a_cpp_thread_that_needs_the_gil_is_never_waited_for_with_it(check):
    script = f"import runtime_probe as cpp; from statekit import *; assert {check}"
    subprocess.run([sys.executable, "-c", script], timeout=120, check=True)


def test_a_static_scope_may_hold_python_objects_at_exit():
    script = (
        "import runtime_probe; variable = runtime_probe.static_scope().create_var('list');"
        "variable.set([object()]); variable.get().append(1)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert (result.returncode, result.stderr) == (0, b"")
