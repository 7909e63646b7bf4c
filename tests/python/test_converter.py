"""DataConverter on data: what returns as what, dtypes, and results that are pending."""

import collections
import concurrent.futures
import dataclasses
import enum
import math
import pathlib
import threading
import types
from unittest import mock

import numpy as np
import pytest
from converter_samples import Cell, Point, Primitive, Stub, double

import statekit
from statekit import ConversionError, DataConverter


class Color(enum.Enum):
    RED = 1


@dataclasses.dataclass
class Config:
    color: Color
    points: list
    hook: object = None


class Producer:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


def subclass(base, *args):
    return type("Sub", (base,), {})(*args)


@pytest.fixture
def converter():
    return DataConverter(cell_types=Cell, primitive_types=[Primitive])


@pytest.mark.parametrize(
    ("obj", "kind"),
    [
        (None, "none"),
        (True, "bool"),
        (-(2**200), "int"),
        (0.1, "float"),
        (1 - 2j, "complex"),
        ("é", "str"),
        (b"\xff", "bytes"),
        ((1, True, 1.0), "tuple"),
        ([[], {}], "list"),
        ({1, "a", (2,)}, "set"),
        ({(1, 2): None, Color.RED: 1, Point(1, 2): 2}, "dict"),
        (slice(1, None, -1), "slice"),
        (..., "ellipsis"),
        (Color.RED, "enum"),
        (statekit.BFloat16, "enum"),
        (Point(1, [2]), "record"),
        (Config(Color.RED, [Point(1, 2)], double), "record"),
        (statekit.TensorProperties((2, 3)), "record"),
    ],
)
def test_data_round_trips(converter, obj, kind):
    value = converter.convert_data(obj)
    assert value.kind == kind
    assert value == converter.convert_data(obj) == converter.convert_data(value)
    for back in (converter.to_python(value), value.to_python(), DataConverter().to_python(value)):
        assert back == obj
        assert type(back) is type(obj)


@pytest.mark.parametrize(
    ("obj", "plain"),
    [
        (subclass(int, 3), 3),
        (subclass(float, 0.1), 0.1),
        (subclass(str, "a"), "a"),
        (subclass(list, [1]), [1]),
        (subclass(tuple, [1]), (1,)),
        (collections.OrderedDict(b=1, a=2), {"b": 1, "a": 2}),
        (np.int32(3), 3),
        (np.uint64(2**64 - 1), 2**64 - 1),
        (np.float32(0.5), 0.5),
        (np.bool_(True), True),
        (np.dtype("int16"), statekit.Int16),
    ],
)
def test_subclasses_and_numpy_scalars_count_as_their_kind(converter, obj, plain):
    back = converter.to_python(converter.convert_data(obj))
    assert (back, type(back)) == (plain, type(plain))


@pytest.mark.parametrize(
    ("obj", "kind"),
    [
        *[(obj, "function") for obj in (double, Cell().construct, len, Cell(), Primitive())],
        *[(obj, "opaque") for obj in (math, Cell, Point, Stub, object(), range(3), mock.Mock())],
        *[(obj, "opaque") for obj in (pathlib.Path("a"), np.array(["text"]), np.dtype("U3"))],
        (types.SimpleNamespace(stub="only a field"), "opaque"),
    ],
    ids=lambda obj: obj if isinstance(obj, str) else type(obj).__name__,
)
def test_the_rest_returns_as_the_same_object(converter, obj, kind):
    assert converter.convert_data(obj).kind == kind
    assert converter.to_python(converter.convert_data({"a": [obj]}))["a"][0] is obj


def test_classes_of_one_name_are_not_confused(converter):
    other = collections.namedtuple("Point", "x y")
    back = converter.to_python(converter.convert_data([Point(1, 2), other(1, 2)]))
    assert [type(point) for point in back] == [Point, other]


def test_a_value_is_a_snapshot_that_keeps_sharing(converter):
    config = Config(Color.RED, [1])
    value = converter.convert_data([config, config])
    config.points.append(2)
    first, second = value.to_python()
    assert first is second
    assert first.points == [1]


def test_a_value_can_be_inspected_compared_and_saved(converter):
    value = converter.convert_data({"p": Point(1, 2.0)})
    assert repr(value) == "Value({'p': Point(x=1, y=2.0)})"
    assert value == {"p": Point(1, 2.0)}
    assert value != {"p": Point(1, 2)}
    assert statekit.loads(statekit.dumps(value))["p"].y == 2.0
    assert converter.convert_data(Point(1, 2)).type_name == "Point"
    assert (value.name, value.backward, value.ready()) == (None, None, True)
    with pytest.raises(ConversionError, match="expected a function, found dict"):
        value()
    with pytest.raises(TypeError):
        statekit.Value()


@pytest.mark.parametrize("wrap", [np.asarray, statekit.Tensor, Producer])
def test_arrays_are_not_copied(converter, wrap):
    array = np.arange(6.0).reshape(2, 3).T
    for convert in ("convert_data", "convert_tensor", "convert_tensor_value"):
        value = getattr(converter, convert)(wrap(array))
        assert converter.to_python(value).shares_storage(array)
        assert np.array_equal(converter.to_python(value, tensors="numpy"), array)


def test_cycles_and_depth_are_errors_with_a_path(converter):
    loop = {"a": [0]}
    loop["a"].append(Config(Color.RED, loop))
    with pytest.raises(ConversionError, match="contains itself") as error:
        converter.convert_data(loop)
    assert error.value.path == "a[1].points"
    deep = []
    for _ in range(5000):
        deep = [deep]
    with pytest.raises(ConversionError, match=r"^\[0\]\[0\].*deeper than the limit of 256"):
        converter.convert_data(deep)
    with pytest.raises(ConversionError, match="limit of 2"):
        DataConverter(max_depth=2).convert_data([[[1]]])


@pytest.mark.parametrize(
    ("obj", "dtype", "expected"),
    [
        (127, "int8", 127),
        (2**64 - 1, statekit.UInt64, 2**64 - 1),
        (-2.7, np.int32, -2),
        (3, "float32", 3.0),
        (0.1, "float32", float(np.float32(0.1))),
        (0.1, "float16", float(np.float16(0.1))),
        (0.1, "float64", 0.1),
        (math.inf, "float32", math.inf),
        (True, "float32", True),
        ([300], "int8", [300]),
    ],
)
def test_dtype_applies_to_a_top_level_number(converter, obj, dtype, expected):
    assert converter.convert_data(obj, dtype=dtype) == expected


@pytest.mark.parametrize(
    ("obj", "dtype"),
    [
        (128, "int8"),
        (-1, "uint32"),
        (2**70, "int64"),
        (2.0**63, "int64"),
        (math.nan, "int32"),
        (1e39, "float32"),
        (math.inf, "float8_e4m3fn"),
        (2**24 + 1, "float32"),
        (2**53 + 1, "float64"),
        (1, "bool"),
        (1.0, "complex64"),
    ],
)
def test_dtype_checks_the_range(converter, obj, dtype):
    with pytest.raises(ConversionError, match=r"expected a.*, found"):
        converter.convert_data(obj, dtype=dtype)


@pytest.mark.parametrize("make", [concurrent.futures.Future, Stub])
def test_pending_results(converter, make):
    pending = make()
    future = getattr(pending, "stub", pending)
    deferred = converter.convert_tensor(pending)
    nested = converter.convert_deferred({"a": (pending, {pending})})
    assert (deferred.kind, deferred.ready()) == ("deferred", False)
    assert nested.to_python()["a"][0] is pending

    array = np.ones(2)
    threading.Timer(0.02, future.set_result, [array]).start()  # It needs the GIL.
    assert converter.convert_data([pending]) == [array]
    assert deferred.ready()
    assert deferred.wait().shares_storage(array)
    assert converter.convert_data(deferred) == converter.convert_tensor_value(pending) == array

    failing = make()
    getattr(failing, "stub", failing).set_exception(LookupError("lost"))
    deferred = converter.convert_deferred([failing])
    for wait in (deferred.wait, deferred.wait, lambda: converter.convert_tensor_value(failing)):
        with pytest.raises(LookupError, match="lost"):
            wait()


def test_waiting_keeps_the_class_of_a_record(converter):
    future = concurrent.futures.Future()
    future.set_result(1)
    point = Point(future, [Point(2, future)])
    for result in (
        converter.convert_data(point).to_python(),
        converter.convert_deferred(point).wait(),
    ):
        assert (type(result), type(result.y[0]), result) == (Point, Point, (1, [(2, 1)]))


def test_a_converter_made_by_new_alone_raises():
    with pytest.raises(ConversionError, match="__new__"):
        DataConverter.__new__(DataConverter).convert_data(1)


def test_only_tensors_convert_as_tensors(converter):
    number = concurrent.futures.Future()
    number.set_result(3)
    assert converter.convert_tensor_value(number) is None
    for obj in (1, [np.ones(1)], None, np.float32(1), np.array(["text"]), double):
        assert converter.convert_tensor(obj) is None
        assert converter.convert_tensor_value(obj) is None


def test_a_future_that_gives_itself_is_an_error(converter):
    future = concurrent.futures.Future()
    future.set_result([future])
    with pytest.raises(ConversionError, match="deeper than"):
        converter.convert_data(future)
