"""Functions made by sk::python::def."""

import ast
import collections
import concurrent.futures
import copy
import enum
import importlib
import inspect
import itertools
import math
import os
import pathlib
import pickle
import pydoc
import subprocess
import sys
import types
import weakref

import numpy as np
import pytest

import statekit
from statekit import ConversionError

PROBES = pathlib.Path(os.environ["STATEKIT_BUILD_DIR"], "tests", "python")
sys.path.append(str(PROBES))
probe = importlib.import_module("def_probe")

ARRAY = np.arange(6.0).reshape(2, 3)
X = statekit.Tensor(ARRAY)


def finished(result):
    future = concurrent.futures.Future()
    future.set_result(result)
    return future


def test_defaults_lengths_and_results():
    assert probe.conv(X) == (X, [1, 1], [0, 0], None, False, statekit.Float32)
    x, stride, padding, bias, flip, dtype = probe.conv(ARRAY, 2, (3, 4), X, flip=True, dtype="fp16")
    assert (stride, padding, flip, dtype) == ([2, 2], [3, 4], True, statekit.Float16)
    assert x.shares_storage(ARRAY)
    assert bias.shares_storage(ARRAY)
    stride.append(1)  # A result is the caller's own.
    assert probe.conv(finished(ARRAY), np.int8(2), dtype=np.int8)[:2] == (X, [2, 2])


def test_keywords_come_in_any_order():
    given = {"x": X, "stride": [2, 3], "padding": 1, "bias": None, "flip": True, "dtype": "int8"}
    for names in itertools.permutations(given):
        found = probe.conv(**{name: given[name] for name in names})
        assert found == (X, [2, 3], [1, 1], None, True, statekit.Int8)
    not_interned = "".join(["str", "ide"])
    assert probe.conv(X, **{not_interned: 5})[1] == [5, 5]
    assert (probe.late(b=3), probe.late(5, 3)) == (-2, 2)


def test_a_name_that_is_a_keyword_of_python():
    out = np.zeros(2)
    assert probe.fill(out, from_=1.0) is None
    assert out.tolist() == [1, 2]
    probe.fill(statekit.Tensor(out), **{"from": 5.0})
    assert out.tolist() == [5, 6]
    with pytest.raises(ConversionError, match="from: it was given under both"):
        probe.fill(out, **{"from": 5.0, "from_": 5.0})


def test_an_output_is_never_a_copy():
    unaligned = np.zeros(17, np.uint8)[1:].view(np.float64)
    swapped = np.zeros(2, ">f8")
    packed = np.zeros(2, "f8,i1")["f0"]
    for out in (unaligned, swapped, packed, swapped.view(np.recarray)):
        with pytest.raises(ConversionError, match=r"fill\(\): out: expected an array to write to"):
            probe.fill(out, 1.0)
        assert probe.conv(out)[0].tolist() == [0, 0]  # To read, a copy will do.
    probe.fill(swapped[:0], 1.0)
    out = np.zeros(2)
    probe.fill(out.view(np.recarray), 1.0)
    assert out.tolist() == [1, 2]


def test_a_sequence_is_not_repeated_as_one_element():
    assert probe.twins("ab") == ("ab", "ab")
    assert probe.twins(([1], 2)) == ([1], 2)
    for wrong in ([1, 2], [1], (1,)):
        with pytest.raises(ConversionError, match="x: expected tuple of 2 values"):
            probe.twins(wrong)


def test_a_c_string_is_not_cut_short():
    for text in ("", "é", "a text of more than 15 bytes"):
        assert probe.c_text(text) == probe.c_text(np.str_(text)) == text
    with pytest.raises(ConversionError, match=r"c_text\(\): x: .* found a null character"):
        probe.c_text("a\0b")


def test_a_list_may_change_while_a_later_argument_is_converted():
    texts, numbers = ["a" * size for size in (3, 30)], list(range(1000, 1010))
    expected = copy.deepcopy((texts, numbers))

    class Stub:
        stub = True

        def stub_sync(self):
            texts.clear()
            numbers.clear()
            return ARRAY

    assert probe.after(texts, numbers, Stub()) == expected
    assert texts == numbers == []


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((), {}, "x: expected tensor, but this required argument is missing"),
        ((X, 1, 1, None, True), {}, "expected at most 4 positional arguments, found 5; flip is"),
        ((X,), {"x": X}, "x: it was given both by position and by name"),
        ((X,), {"size": 1}, "there is no argument 'size'; it takes x, stride,"),
        ((X,), {"\ud800": 1}, "there is no argument"),
        (
            (X, (1, 2, 3)),
            {},
            "stride: expected tuple of 2 ints, list of 2 ints or int, found tuple",
        ),
        ((X, [1]), {}, "stride: expected tuple of 2 ints, list of 2 ints or int, found list [1]"),
        ((X, True), {}, "stride: expected tuple of 2 ints, list of 2 ints or int, found bool True"),
        ((X, 2**63), {}, "stride[0]: expected int64"),
        ((X, 1, "full"), {}, "padding: expected tuple of 2 ints, int or 'valid', found str 'full'"),
        ((X, 1, "same"), {}, "padding: 'same' needs an odd kernel"),
        ((X, 1, "wrong"), {}, "padding: its own cast from str gave float 0.5, which it does not"),
        ((X,), {"flip": 1}, "flip: expected bool, found int 1"),
        ((X,), {"dtype": "float33"}, "dtype: expected dtype or str, found str 'float33'"),
        ((np.array(["text"]),), {}, "x: expected tensor, found numpy.ndarray"),
    ],
)
def test_a_call_that_does_not_fit(args, kwargs, message):
    with pytest.raises(ConversionError) as error:
        probe.conv(*args, **kwargs)
    assert str(error.value).startswith(f"conv(): {message}")


class Level(enum.IntEnum):
    LOW = 1


class Text(str):
    pass


ITEMS = [None, True, 0, -3, 200, 2**24 + 1, 2**53 + 1, 2**63, 0.1, 1e39, math.inf, X, ARRAY]
ITEMS += ["Mean", "bf16", "é", "\ud800", Text("Sum"), b"Sum", Level.LOW, np.int8(2), np.array(3)]
ITEMS += [statekit.Int8, probe.Reduction.Sum]
SAMPLES = [*ITEMS, (), [], (1, 2, 3), [1, 0.5], (0.5, True), tuple(range(9)), np.array([1, 2])]
SAMPLES += [collections.namedtuple("Pair", "a b")(1, 2), np.array([1])]
SAMPLES += [make([item] * size) for item in ITEMS for make in (list, tuple) for size in (1, 2)]
SCALARS = ["Bool", "Int", "Float", "Number", "Tensor", "Str", "Any"]
TYPES = [container + name for container in ("", "Tuple", "List") for name in SCALARS] + ["Type"]


def outcome(function, sample):
    try:
        result = function(sample)
    except ConversionError:
        return "refused"
    return repr(list(result) if isinstance(result, tuple) else result)


@pytest.mark.parametrize("target", TYPES)
def test_a_shortcut_never_differs_from_the_signature(target):
    def define(casts, length=0, optional=False):
        module = types.ModuleType("echoes")
        probe.define_echoes(module, target, casts, length, optional)
        return vars(module)

    def exists(cast):
        try:
            return bool(define([cast]))
        except statekit.NotFoundError:
            return False

    casts = list(filter(exists, TYPES))
    lengths = (0, 2) if target.startswith(("Tuple", "List")) else (0,)
    choices = [[], *([cast] for cast in casts), casts, casts[::-1]]
    accepted = 0
    for parameter in [*itertools.product(choices, lengths), (casts, 0, True)]:
        echoes = define(*parameter)
        for name, sample in itertools.product(echoes, SAMPLES):
            if f"{name}_by_bind" in echoes:
                found = outcome(echoes[name], sample)
                expected = outcome(echoes[f"{name}_by_bind"], sample)
                assert found == expected, (name, parameter, sample)
                accepted += found != "refused"
    assert accepted > 0


def test_an_overload_without_casts_comes_first():
    assert probe.add(X, X) == probe.add(X, 0.5) == "tensor"
    assert probe.add(X, 1) == probe.add(ARRAY, other=np.int64(1)) == "int8"
    assert probe.add(X, 1000) == "tensor"  # It does not fit the second's C++ type.
    assert probe.add("a", 1.0) == probe.add("a", times=1) == "str"
    with pytest.raises(ConversionError, match=r"^from the body$"):
        probe.add("fail", 1.0)


def test_a_call_that_fits_no_overload_lists_them():
    with pytest.raises(ConversionError) as error:
        probe.add(X, other="a")
    tensor = "statekit.TensorLike"
    assert str(error.value).splitlines() == [
        "add(): no overload takes these arguments",
        f"  1. add(x: {tensor}, other: {tensor} | bool | int | float) -> str",
        "     other: expected tensor or number, found str 'a'",
        f"  2. add(x: {tensor}, other: int) -> str",
        "     other: expected int, found str 'a'",
        "  3. add(x: str, times: float | int) -> str",
        "     there is no argument 'other'; it takes x, times",
        "  4. add(x: str, times: float) -> str",
        "     there is no argument 'other'; it takes x, times",
    ]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("count", "f(): the signature has 2 arguments, but the function takes 1"),
        ("kind", "f(): x: the signature gives float, but the function takes int32"),
        ("none", "gives None too, but the function takes int32; take a std::optional"),
        ("default", "f(): x's default: expected int32"),
        ("name", "f(): a b: expected a name that Python can spell"),
        ("taken", "__doc__(): the name is taken by 'text'"),
        ("elements", "gives list of str, but the function takes list[int64] of length 2"),
        ("length", "gives 3 elements, but the function takes list[int64] of length 2"),
        ("single", "gives one element for int, but"),
        ("object", "the signature gives int, but the function takes"),
    ],
)
def test_a_function_that_does_not_suit_its_signature_is_refused_at_once(fault, message):
    module = types.ModuleType("faulty", "text")
    with pytest.raises(statekit.Error) as error:
        probe.define_faulty(module, fault)
    assert message in str(error.value)
    assert not hasattr(module, "f")


def test_any_takes_what_the_cpp_type_takes():
    assert (probe.either(3), probe.either("a"), probe.table({"a": 1})) == (3, "a", {"a": 1})
    with pytest.raises(ConversionError, match=r"table\(\): x\.a: expected int32"):
        probe.table({"a": "b"})
    scalars = (1, 2, "name", True, 3)
    assert probe.scalars(*scalars) is probe.Reduction.Mean
    assert probe.scalars(*scalars, "Sum") is probe.scalars(*scalars, probe.Reduction.Sum)
    assert probe.value(concurrent.futures.Future())[0].name == "Deferred"  # It does not wait.
    assert probe.same(marker := object()) is marker


def test_an_operator_can_tell_an_int32_from_an_int64():
    convert = statekit.DataConverter().convert_data
    for dtype in (statekit.Int32, statekit.Int64, statekit.UInt8, statekit.Float16):
        assert probe.width(convert(3, dtype=dtype)) is dtype
    assert probe.width(3) is None
    assert probe.value(ARRAY)[1] is statekit.Float64


def test_bound_objects_pass_as_themselves():
    options = probe.Options(steps=4)
    probe.advance(options)
    assert (options.steps, probe.steps(options), probe.steps({"steps": 7})) == (5, 5, 7)
    assert probe.shared(options) is options
    assert probe.shared() is None
    assert probe.made() == [probe.Options(steps=2)]
    assert probe.variables(statekit.Scope()) == 0
    for wrong in (None, {"steps": 7}, 3):
        with pytest.raises(ConversionError, match="options: expected an instance of Options"):
            probe.advance(wrong)
    frozen = probe.Keeper().options
    assert probe.steps(frozen) == 1
    for change in (probe.advance, probe.shared):
        with pytest.raises(ConversionError, match="found a frozen copy"):
            change(frozen)
    probe.advance(copy.copy(frozen))
    with pytest.raises(statekit.Error):
        probe.advance(probe.Options.__new__(probe.Options))


def test_methods():
    class Subclass(probe.Counter):
        pass

    counter = Subclass()
    add = counter.add
    assert [counter.add(), add(amount=2), probe.Counter.add(counter, counter)] == [1, 3, 6]
    assert counter.count() == 6
    assert str(inspect.signature(counter.count)) == "() -> int"
    assert probe.Counter.count.__doc__ == "count(self) -> int\n"
    with pytest.raises(ConversionError, match="other: expected an instance of Counter, found None"):
        counter.add(None)
    with pytest.raises(ConversionError, match="self: expected an instance of Counter"):
        probe.Counter.count(3)
    with pytest.raises(ConversionError, match="expected the object as the first argument"):
        probe.Counter.count()


def test_a_unique_ptr_hands_its_object_over():
    assert probe.owned() == probe.Options(steps=3)
    counter = probe.Counter()
    counter.add(2)
    fork = counter.fork()
    counter.reset()
    assert (fork.add(), counter.count(), counter.fork()) == (3, 0, None)
    assert probe.Counter.fork.__doc__ == "fork(self) -> def_probe.Counter | None\n"


def test_a_callable_keeps_its_state_and_may_run_without_the_gil():
    assert probe.tick() + 1 == probe.tick()
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(probe.has_gil, [ARRAY, X] * 100))


@pytest.mark.parametrize(
    ("how", "error"),
    [
        ("own", probe.Overheated),
        ("statekit", statekit.NotFoundError),
        ("standard", IndexError),
        ("python", ModuleNotFoundError),
    ],
)
def test_exceptions_are_translated(how, error):
    with pytest.raises(error):
        probe.fail(how)


def test_no_reference_is_leaked():
    array, text, numbers = np.ones(2), "".join(["fp", "16"]), [300, 400]
    held = (array, text, numbers)
    before = list(map(sys.getrefcount, held))
    for _ in range(10):
        probe.conv(array, numbers, dtype=text)
        probe.same(array)
        with pytest.raises(ConversionError):
            probe.add(array, numbers)
    assert list(map(sys.getrefcount, held)) == before


CONV = (
    "conv(x: statekit.TensorLike, stride: tuple[int, int] | list[int] | int = (1, 1), "
    "padding: tuple[int, int] | int | str = (0, 0), bias: statekit.TensorLike | None = None, *, "
    "flip: bool = False, dtype: statekit.DType | str = statekit.DType.Float32) -> "
    "tuple[statekit.Tensor, list[int], list[int], statekit.Tensor | None, bool, statekit.DType]"
)


def test_it_shows_its_real_signature():
    assert probe.conv.__doc__ == f"{CONV}\n\nConvolves.\n"
    bound = inspect.signature(probe.conv).bind(X, flip=True)
    bound.apply_defaults()
    assert (bound.args, bound.kwargs) == (
        (X, (1, 1), (0, 0), None),
        {"flip": True, "dtype": statekit.Float32},
    )
    assert str(inspect.signature(probe.late)) == "(a: int, b: int) -> int"
    assert str(inspect.signature(probe.add)) == "(*args, **kwargs)"
    assert probe.steps.__doc__ == "steps(options: def_probe.Options) -> int\n"  # Bound after it.
    assert "Of tensors." in pydoc.render_doc(probe)


def test_it_behaves_as_a_function():
    for function in (probe.conv, probe.Counter.count):
        assert pickle.loads(pickle.dumps(function)) is copy.deepcopy(function) is function
        assert weakref.ref(function)() is function
    assert (probe.conv.__name__, probe.conv.__module__) == ("conv", "def_probe")
    assert repr(probe.Counter.count) == "<operator def_probe.Counter.count>"
    assert type("Keeper", (), {"late": probe.late})().late(5, 3) == 2
    assert statekit.DataConverter().convert_data(probe.late)(5, b=3) == 2
    with pytest.raises(TypeError):
        type(probe.conv)()


def test_its_stub_has_the_signature_of_each_overload(tmp_path):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", "pybind11_stubgen", "def_probe", "-o", tmp_path, "--exit-code"]
    subprocess.run(command, check=True, env=environment, capture_output=True)
    stub = ast.unparse(ast.parse((tmp_path / "def_probe.pyi").read_text()))
    assert f"def {CONV.replace(' = ', '=').replace('statekit.DType.Float32', '...')}:" in stub
    assert "@typing.overload\ndef add(x: str, times: float | int) -> str:" in stub
    assert "@typing.overload\n    def add(self, amount: int=1) -> int:" in stub
    assert "def shared(options: Options | None=None) -> Options | None:" in stub


ALLOCATIONS = """
import ctypes, def_probe as probe, statekit
x = statekit.Tensor([1.0])
count = ctypes.c_size_t.in_dll(ctypes.CDLL(None), "allocation_count")
for call in (
    lambda: probe.table({"a": 1}),
    lambda: probe.scalars(1, 2, "a name of more than 15 bytes", 0.5, 3),
    lambda: probe.scalars(1, 0.5, "", True, (1, 2), "Sum", dtype="f16"),
    lambda: probe.conv(x, [2, 3], 1, x, dtype=statekit.Int8),
    lambda: (probe.add(x, 1), probe.add("a", times=1)),
):
    call()
    before = count.value
    call()
    print(count.value > before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it needs LD_PRELOAD")
def test_a_call_of_scalars_allocates_nothing():
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    environment["LD_PRELOAD"] = str(PROBES / "libcounting_new.so")
    printed = subprocess.check_output([sys.executable, "-c", ALLOCATIONS], env=environment)
    assert printed.split() == [b"True", *[b"False"] * 4]
