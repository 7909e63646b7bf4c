"""The example operator library, and through it the C++ side of the converters."""

import collections
import concurrent.futures
import importlib
import os
import pathlib
import subprocess
import sys
import threading

import numpy as np
import pytest

import statekit
from statekit import ConversionError

EXAMPLES = str(pathlib.Path(os.environ["STATEKIT_BUILD_DIR"], "examples"))
sys.path.append(EXAMPLES)
operators = importlib.import_module("operators")

X = np.arange(24.0).reshape(2, 3, 4)


def finished(result):
    future = concurrent.futures.Future()
    future.set_result(result)
    return future


@pytest.mark.parametrize(
    ("axis", "plain"),
    [
        (None, None),
        (1, 1),
        (np.int8(-1), -1),
        ([0, 2], (0, 2)),
        ((2, np.int32(0)), (0, 2)),
        ((), ()),
        (collections.namedtuple("Axes", "a b")(0, 1), (0, 1)),
        (np.array(1, np.uint8), 1),
        (np.array([0, 9, 1])[::2], (0, 1)),
        (finished(np.array([2])), 2),
        (statekit.DataConverter().convert_data([0, 1]), (0, 1)),
    ],
)
def test_sum_takes_an_axis_in_any_form(axis, plain):
    assert np.array_equal(operators.sum(X, axis), X.sum(plain))
    assert np.array_equal(operators.sum(keepdim=True, axis=axis, x=X), X.sum(plain, keepdims=True))


def test_sum_casts_its_input_and_takes_a_dtype():
    assert operators.sum([0.1, 2]).item() == 2.1
    assert operators.sum(finished(X)).item() == X.sum()
    for dtype in (np.float32, np.dtype("float32"), statekit.Float32):
        assert operators.sum(X, dtype=dtype).dtype is statekit.Float32


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        (
            (X, [0, 1.5]),
            {},
            "sum(): axis: expected tuple of int, int, list of int, tensor or None, "
            "found list [0, 1.5]",
        ),
        ((X, True), {}, "found bool True"),
        ((X, np.array([1.0])), {}, "found Tensor(shape=(1,), dtype=Float64"),
        ((X, 2**70), {}, "sum(): axis[0]: "),
        ((X,), {"keepdim": 1}, "sum(): keepdim: expected bool, found int 1"),
        ((X,), {"dtype": np.floating}, "sum(): dtype: expected dtype, found type"),
        ((np.array(["text"]),), {}, "found numpy.ndarray"),
        ((X,), {"dim": 0}, "there is no argument 'dim'"),
        ((X, 0, False, np.float32), {}, "dtype is keyword-only"),
        ((), {}, "required argument is missing"),
    ],
)
def test_errors_say_what_is_accepted_and_what_was_passed(args, kwargs, message):
    with pytest.raises(ConversionError) as error:
        operators.sum(*args, **kwargs)
    assert message in str(error.value)


def test_pad_has_a_length_and_a_cast_of_its_own():
    one = np.ones(1)
    assert operators.pad(one).tolist() == operators.pad(one, 1).tolist() == [0, 1, 0]
    assert operators.pad(one, [2, 0]).tolist() == [0, 0, 1]
    assert operators.pad(one, "after").tolist() == [1, 0]
    with pytest.raises(ConversionError, match=r"pad\(\): widths\[0\]: expected uint32"):
        operators.pad(one, -1)


def test_add_has_two_overloads():
    assert np.array_equal(operators.add(X, X), 2 * X)
    assert np.array_equal(operators.add(X, 1), X + 1)


def test_parameters_come_from_a_scope():
    parent = operators.Library()
    parent.add_parameter("gain", np.array([2.0, 3.0]))
    child = parent.child()
    assert child.scale(np.ones(2), "gain", bias=1).tolist() == [3, 4]
    child.add_parameter("gain", np.array([5, 6]))
    assert child.scale(np.ones(2), "gain", np.array(0.5, np.float32)).tolist() == [5.5, 6.5]
    assert parent.scale(np.ones(2), "gain").tolist() == [2, 3]
    with pytest.raises(statekit.NotFoundError):
        child.scale(np.ones(2), "loss")


def test_the_table_treats_objects_and_values_alike():
    scalars = ["Bool", "Int", "Float", "Number", "Tensor", "Str", "Any"]
    names = [container + name for container in ("", "Tuple", "List") for name in scalars]
    items = [True, 3, 2**70, 0.1, "a", None, np.float32(2), np.bool_(1), np.ones(1, np.int16)]
    samples = [*items, *([item] for item in items), *((item, item) for item in items), (), []]
    converter = statekit.DataConverter()
    converters = 0
    for source in ["", *names]:
        for target in names:
            try:
                operators.cast(None, target, source)
            except statekit.NotFoundError:
                continue
            converters += 1
            for sample in samples:
                expected = operators.cast(converter.convert_data(sample), target, source)
                assert converter.convert_data(expected) == operators.cast(sample, target, source)
    assert converters == 21 + 74


def test_what_does_not_fit_is_not_converted():
    class Counted:
        exports = 0

        def __dlpack__(self, **options):
            self.exports += 1
            return X.__dlpack__(**options)

    array = Counted()
    assert operators.cast([array, 1], "ListTensor") == operators.cast(array, "Int") == ()
    assert array.exports == 0
    assert operators.cast([array], "TupleTensor", "ListTensor")[0][0].shares_storage(X)


def test_cpp_threads_call_python_and_give_futures():
    gate = threading.Event()

    def work(x):
        assert gate.wait(60)
        return x * 2, threading.get_ident()

    deferred = operators.launch(work, X)
    assert (deferred.kind, deferred.ready()) == ("deferred", False)
    total = operators.launch(lambda pair: pair[0], deferred)
    assert operators.cast(total, "Tensor")[0] == total
    gate.set()
    assert operators.sum(total).item() == 2 * X.sum()
    assert deferred.wait()[1] != threading.get_ident()
    results = [operators.launch(lambda n: n * n, n) for n in range(16)]
    assert statekit.DataConverter().convert_data(results) == [n * n for n in range(16)]


def test_a_cpp_future_rethrows_each_time():
    deferred = operators.launch(lambda: 1 / 0)
    for wait in (deferred.wait, deferred.wait, lambda: operators.sum(deferred)):
        with pytest.raises(ZeroDivisionError):
            wait()


def test_dropping_a_running_cpp_future_does_not_deadlock():
    calls = []
    operators.launch(calls.append, 1)
    assert calls == [1]


def test_settings_made_in_cpp():
    class Negate:
        name = "negate"
        __primitive_flag__ = True

        def __call__(self, x):
            return -x

    converter = operators.converter()
    assert converter.convert_data([range(2)]) == [(0, 1)]
    negate = converter.convert_data(Negate(), use_signature=True)
    assert repr(negate(np.array(2.5))) == "-2.5"
    assert repr(negate(x=2)) == "-2.0"
    with pytest.raises(ConversionError, match=r"negate\(\): x: expected float, int or tensor"):
        negate("2")


@pytest.mark.parametrize("error", [0, 0.01])
def test_a_bprop_runs_from_cpp_and_matches_finite_differences(error):
    class Wave:
        def construct(self, x):
            return x * np.sin(x)

        def bprop(self, x, out, dout):
            return ((out / x + x * np.cos(x) + error) * dout,)

    function = operators.converter().convert_to_bprop_cut(Wave())
    by_backward, by_differences = operators.gradients(function, np.linspace(0.5, 3, 6))
    assert np.allclose(by_backward, by_differences, rtol=0, atol=1e-6) == (error == 0)


def test_caches_are_released_at_exit():
    script = """
import os, operators, statekit
class Noisy:
    def __init__(self, text): self.text = text
    def __del__(self, write=os.write): write(1, self.text)
operators.converter().cache_object_value("key", Noisy(b"C++ "))
mine = statekit.DataConverter(graph_builder=lambda obj, args: mine and obj)
mine.obj_key(Noisy(b"Python "))
pending = operators.launch(lambda: 1)
pending.wait()
"""
    path = os.pathsep.join([EXAMPLES, *sys.path])
    command = [sys.executable, "-c", script]
    environment = {**os.environ, "PYTHONPATH": path}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    assert sorted(done.stdout.split()) == ["C++", "Python"]
