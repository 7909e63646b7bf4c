"""statekit.Tensor and statekit.Shape, with NumPy, buffers, DLPack and another extension."""

import copy
import ctypes
import hashlib
import io
import pickle
import subprocess
import sys
import time
import weakref

import ml_dtypes
import numpy as np
import pytest
import tensor_probe
from dlpack_mock import Producer, content_of

from statekit import ConversionError, Device, DType, Shape, Tensor, dumps, loads

NATIVE = {
    dtype: np.dtype(dtype.name.lower())
    for dtype in DType
    if not dtype.name.startswith(("BFloat", "Float8"))
}
ML_DTYPES = {
    DType.BFloat16: np.dtype(ml_dtypes.bfloat16),
    DType.Float8E4M3FN: np.dtype(ml_dtypes.float8_e4m3fn),
    DType.Float8E5M2: np.dtype(ml_dtypes.float8_e5m2),
    DType.Float8E4M3FNUZ: np.dtype(ml_dtypes.float8_e4m3fnuz),
    DType.Float8E5M2FNUZ: np.dtype(ml_dtypes.float8_e5m2fnuz),
    DType.Float8E8M0FNU: np.dtype(ml_dtypes.float8_e8m0fnu),
}
NARROW = {DType.Float16: np.dtype(np.float16), **ML_DTYPES}
GRID = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
VIEWS = {
    "packed": GRID,
    "fortran": np.asfortranarray(GRID),
    "sliced": GRID[:, 1:, ::2],
    "reversed": GRID[::-1, :, ::-1],
    "broadcast": np.broadcast_to(GRID[0, 0], (5, 4)),
    "scalar": np.array(2.5),
    "empty": np.zeros((2, 0, 3), np.int16),
}


def run(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    return done.returncode, done.stderr.decode()


@pytest.mark.parametrize("dtype", DType)
def test_every_dtype_goes_to_numpy_and_back_in_place(dtype):
    array = np.array([1, 2, 4]).astype({**NATIVE, **ML_DTYPES}[dtype])
    tensor = Tensor(array)
    assert tensor.dtype is dtype
    assert tensor.tobytes() == array.tobytes()
    assert tensor.tolist() == array.tolist()
    for back in tensor.numpy(), np.asarray(tensor), Tensor(Wrapper(tensor)).numpy():
        assert back.dtype.type is array.dtype.type
        assert np.shares_memory(back, array)
    if dtype in NATIVE:
        assert np.from_dlpack(tensor).dtype == array.dtype


@pytest.mark.parametrize("name", VIEWS)
def test_every_layout_is_viewed(name):
    array = VIEWS[name]
    tensor = Tensor(array)
    assert (tensor.shape, tensor.ndim, tensor.nbytes) == (array.shape, array.ndim, array.nbytes)
    assert tensor.strides == tuple(step // array.itemsize for step in array.strides)
    assert tensor.is_contiguous() == array.flags.c_contiguous
    assert tensor.tobytes() == memoryview(tensor).tobytes() == array.tobytes()
    assert tensor.tolist() == np.from_dlpack(tensor).tolist() == array.tolist()
    assert tensor == tensor.clone() == tensor.contiguous() == Tensor(Wrapper(array))
    assert np.shares_memory(tensor.numpy(), array) == (array.size != 0)
    assert not tensor.clone().shares_storage(tensor)


def test_layouts_that_cannot_be_viewed_are_copied():
    rows = np.array([(1, 1 + 2j), (2, 3 + 4j)], dtype=[("a", "i4"), ("b", "c8")])
    unaligned = np.frombuffer(b"\0" + GRID.tobytes(), np.float32, offset=1)
    for array in rows["b"], unaligned, GRID.T.astype(">f8"), rows["b"].astype(">c16"):
        tensor = Tensor(array)
        assert tensor.tolist() == array.tolist()
        assert tensor.numpy().flags.aligned


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.ma.array([1, 2], mask=[0, 1]), "masked"),
        (np.array(["a"]), "<U1"),
        (np.array([None]), "object"),
        (np.zeros(1, "datetime64[s]"), "datetime64"),
        (np.zeros(1, "V2"), "V2"),
        (np.zeros(1, ml_dtypes.float8_e4m3), "float8_e4m3'"),
        (np.zeros(1, ml_dtypes.int4), "int4"),
        ([[1], [2, 3]], "found a list"),
    ],
)
def test_what_is_no_tensor_is_refused(data, message):
    with pytest.raises(ConversionError, match=message):
        Tensor(data)


def test_read_only_memory_stays_read_only():
    tensor = Tensor(np.frombuffer(bytes(8), np.float32))
    assert tensor.is_read_only()
    assert memoryview(tensor).readonly
    assert not np.from_dlpack(tensor).flags.writeable
    assert np.from_dlpack(tensor, copy=True).flags.writeable
    assert not Tensor(Wrapper(tensor)).clone().is_read_only()
    with pytest.raises(ValueError, match="WRITEABLE"):
        tensor.numpy().setflags(write=True)
    with pytest.raises(TypeError):
        io.BytesIO(b"1234").readinto(tensor)
    with pytest.raises(ConversionError, match="read-only"):
        tensor_probe.set_first(tensor, 1)


def test_the_array_lives_as_long_as_any_view():
    for export in Tensor.numpy, memoryview, np.from_dlpack, Tensor.__dlpack__, tensor_probe.same:
        array = np.ones(3)
        alive = weakref.ref(array)
        view = export(Tensor(array))
        del array
        assert alive() is not None
        del view
        assert alive() is None


@pytest.mark.parametrize("dtype", NARROW)
def test_narrow_floats_convert_as_numpy_and_ml_dtypes_do(dtype):
    narrow = NARROW[dtype]
    codes = np.arange(256**narrow.itemsize).astype(f"u{narrow.itemsize}").view(narrow)
    with np.errstate(all="ignore"):
        values = codes.astype(np.float32)
        np.testing.assert_array_equal(Tensor(codes).to("float32").numpy(), values)
        ties = values[:-1] / 2 + values[1:] / 2
        samples = np.concatenate([ties, np.nextafter(ties, 0), values * 1.3, values * -3])
        if dtype is DType.Float8E8M0FNU:  # ml_dtypes rounds up all of float32's subnormals.
            samples = samples[~(abs(samples) < 2.0**-126)]
        expected = samples.astype(narrow).astype(np.float32)
    np.testing.assert_array_equal(Tensor(samples).to(dtype).to(np.float32).numpy(), expected)


def test_to_takes_any_spelling_and_keeps_values():
    for spelling in DType.Float16, "fp16", np.float16, np.dtype("f2"):
        assert Tensor([1, 2]).to(spelling) == Tensor([1, 2], dtype=spelling)
        assert Tensor([1, 2]).to(dtype=spelling).dtype is DType.Float16
    for bad in "real", "\ud800", 11, None, str:
        with pytest.raises(ConversionError):
            Tensor([1]).to(bad)
    with pytest.raises(ConversionError, match="300, does not fit UInt8"):
        Tensor([1, 300]).to("uint8")


def test_item_repr_and_equality():
    assert Tensor(np.uint64(2**64 - 1)).item() == 2**64 - 1
    assert Tensor(np.array([7], np.uint8).view(bool)).item() is True
    with pytest.raises(ConversionError, match="one element"):
        Tensor([1, 2]).item()
    assert repr(Tensor([0.5])) == "Tensor(shape=(1,), dtype=Float64, [0.5])"
    assert Tensor([np.nan]) == Tensor([np.nan])
    assert Tensor([1]) != Tensor([1.0])
    assert Tensor([1]) != "tensor"


def test_large_tensors_are_copied_and_compared():
    array = np.random.default_rng(0).random((700, 500)).T
    assert Tensor(array).tobytes() == array.tobytes()
    assert Tensor(array).to("float32") == Tensor(array.astype(np.float32))


def test_new_alone_is_the_undefined_tensor():
    tensor = Tensor.__new__(Tensor)
    assert tensor == Tensor()
    assert (tensor.defined, tensor.shape, tensor.nbytes, repr(tensor)) == (False, (), 0, "Tensor()")
    assert tensor_probe.as_numpy(tensor) == tensor
    for read in Tensor.numpy, Tensor.tobytes, Tensor.tolist, Tensor.item, np.asarray:
        with pytest.raises(ConversionError, match="undefined"):
            read(tensor)
    for lend in memoryview, np.from_dlpack:
        with pytest.raises(BufferError):
            lend(tensor)
    with pytest.raises(TypeError):
        object.__new__(Tensor)


def test_buffers_give_only_what_was_asked():
    assert hashlib.sha256(Tensor(GRID)).digest() == hashlib.sha256(GRID).digest()
    with pytest.raises(BufferError, match="contiguous"):
        hashlib.sha256(Tensor(GRID.T))
    halves = Tensor([1.5], "bfloat16")
    assert io.BytesIO(halves).read() == b"\xc0\x3f" == halves.tobytes()
    with pytest.raises(BufferError, match="BFloat16"):
        memoryview(halves)


def test_array_protocol_honours_copy():
    tensor = Tensor(GRID)
    assert np.shares_memory(tensor.__array__(np.float32, copy=False), GRID)
    assert not np.shares_memory(tensor.__array__(copy=True), GRID)
    assert tensor.__array__(np.int8).dtype == np.int8
    with pytest.raises(ValueError, match="copy"):
        tensor.__array__(np.int8, copy=False)


class Wrapper:
    """Offers an array through DLPack alone."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class OldWrapper(Wrapper):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


def test_dlpack_copies_only_when_it_must():
    assert Tensor(OldWrapper(Tensor(GRID))).shares_storage(GRID)
    assert np.shares_memory(np.from_dlpack(Tensor(GRID), device="cpu", copy=False), GRID)
    assert not np.shares_memory(np.from_dlpack(Tensor(GRID), copy=True), GRID)
    assert not Tensor(OldWrapper(Tensor(VIEWS["broadcast"]))).shares_storage(GRID)
    assert min(np.from_dlpack(Tensor(VIEWS["reversed"])).strides) > 0
    with pytest.raises(BufferError, match="needs a copy"):
        np.from_dlpack(Tensor(VIEWS["reversed"]), copy=False)
    with pytest.raises(BufferError, match="only to the CPU"):
        Tensor(GRID).__dlpack__(dl_device=(2, 0))


def test_a_capsule_is_read_with_its_offset_and_freed_once():
    producer = Producer(byte_offset=4, flags=1)
    tensor = Tensor(producer)
    assert (tensor.tolist(), tensor.is_read_only(), producer.deletions) == ([2, 3, 4], True, 0)
    del tensor
    assert producer.deletions == 1


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"major": 2}, "version 1, found 2"),
        ({"lanes": 4}, "4 lanes"),
        ({"rank": -1}, "rank -1"),
        ({"shape": None}, "rank 1"),
        ({"shape": (ctypes.c_int64 * 1)(-3)}, "negative"),
        ({"strides": (ctypes.c_int64 * 1)(2**62)}, "2\\^63"),
        ({"data": None}, "not allocated"),
        ({"byte_offset": 2**63}, "offset"),
    ],
)
def test_a_bad_capsule_is_refused_and_freed(fields, message):
    producer = Producer(**fields)
    with pytest.raises(ConversionError, match=message):
        Tensor(producer)
    assert producer.deletions == 1


@pytest.mark.parametrize(("device_type", "offset"), [(2, 0), (8, 64)], ids=["cuda", "metal"])
def test_a_device_tensor_passes_through_untouched(device_type, offset):
    producer = Producer(device_type=device_type, device_id=3, data=0x1001, byte_offset=offset)
    tensor = tensor_probe.same(producer)
    assert (tensor.device, tensor.device_id) == (Device.GPU, 3)
    assert tensor.__dlpack_device__() == (device_type, 3)
    view = content_of(tensor.__dlpack__(max_version=(1, 0)))
    assert (view.data, view.byte_offset) == (0x1001, offset)
    assert (view.device_type, view.device_id) == (device_type, 3)
    assert "GPU:3" in repr(tensor)
    for read in Tensor.numpy, Tensor.tobytes, Tensor.tolist, Tensor.clone:
        with pytest.raises(ConversionError, match="GPU 3"):
            read(tensor)


def test_a_device_tensor_is_brought_to_the_host_by_its_producer():
    producer = Producer(device_type=2)
    for source in producer, Tensor(producer):
        assert tensor_probe.to_host(source).tolist() == [1, 2, 3]
    assert np.from_dlpack(Tensor(producer), device="cpu").tolist() == [1, 2, 3]
    with pytest.raises(ConversionError):
        tensor_probe.to_host(tensor_probe.tail(producer))


def test_device_buffers_are_told_apart_by_their_handles():
    first, second = (Producer(device_type=8, data=handle) for handle in (0x1000, 0x1004))
    second.values *= 10
    rest = Producer(device_type=8, data=0x1000, byte_offset=4, shape=(ctypes.c_int64 * 1)(2))
    assert not Tensor(first).shares_storage(second)
    assert Tensor(first).shares_storage(rest)
    assert Tensor(rest) != Tensor(Producer(**{**rest.fields, "data": 0x1004, "byte_offset": 0}))
    loaded = loads(dumps([rest, first, second]), tensors="numpy")
    assert [each.tolist() for each in loaded] == [[2, 3], [1, 2, 3], [10, 20, 30]]
    assert np.shares_memory(loaded[0], loaded[1])


def test_a_device_that_exports_only_copies_on_the_host_is_saved():
    class Remote(Producer):
        def __dlpack__(self, **request):
            if "dl_device" not in request:
                raise BufferError("no view")
            return super().__dlpack__(**request)

    assert loads(dumps(Remote(device_type=2))).tolist() == [1, 2, 3]


def test_a_consumers_stream_reaches_the_producer():
    producer = Producer(device_type=2)
    tensor = Tensor(producer)
    for stream in 0x1234, -1:
        tensor.__dlpack__(stream=stream)
    assert producer.streams == [None, 0x1234]


def test_an_export_that_a_device_tensor_cannot_give_is_a_buffer_error():
    backwards = Producer(device_type=2, byte_offset=8, strides=(ctypes.c_int64 * 1)(-1))
    for tensor, request in [
        (Tensor(backwards), {"max_version": (1, 0)}),
        (Tensor(Producer(device_type=2, flags=1)), {}),
        (tensor_probe.tail(Producer(device_type=2)), {"dl_device": (1, 0)}),
    ]:
        with pytest.raises(BufferError):
            tensor.__dlpack__(**request)


@pytest.mark.parametrize(("yes", "no"), [(1, 0), (np.True_, np.False_)])
def test_copy_goes_by_truth(yes, no):
    array = np.arange(3)
    assert not np.shares_memory(Tensor(array).__array__(copy=yes), array)
    capsule = Tensor(array).__dlpack__(max_version=(1, 0), copy=yes)
    assert content_of(capsule).data != array.ctypes.data
    with pytest.raises(BufferError, match="needs a copy"):
        Tensor(array[::-1]).__dlpack__(copy=no)


def test_an_empty_tensor_exports_no_address():
    empty = Tensor(np.ones((2, 3))[:0])
    assert content_of(empty.__dlpack__(max_version=(1, 0))).data is None
    assert np.from_dlpack(empty).shape == (0, 3)


def test_a_tensor_of_one_element_converts_as_that_element():
    digit = Tensor(np.array(ord("5"), "u1"))
    assert (int(digit), float(digit), np.array([digit, digit]).tolist()) == (53, 53.0, [53, 53])
    assert [bool(each) for each in (digit, Tensor([False]), Tensor())] == [True, False, False]
    for convert in int, float, bool:
        with pytest.raises(ConversionError, match="one element"):
            convert(Tensor(np.frombuffer(b"12", "u1")))


def test_shape_is_a_tuple_made_from_any_integers():
    for dims in [2, 3], (2, np.int8(3)), range(2, 4), np.array([2, 3]):
        assert Shape(dims) == tensor_probe.zeros(dims).shape == (2, 3)
    for bad in [1.0], [True], "23", b"23", 2, {2, 3}, [2**63], np.array(2), np.ones((1, 2), int):
        with pytest.raises(ConversionError):
            Shape(bad)
        with pytest.raises(TypeError, match="incompatible"):
            tensor_probe.zeros(bad)
    shape = tensor_probe.shape_of(GRID)
    assert (shape.numel(), hash(shape), Shape()) == (24, hash((2, 3, 4)), ())
    for again in copy.deepcopy(shape), pickle.loads(pickle.dumps(shape, 0)):
        assert (type(again), again) == (Shape, shape)
    with pytest.raises(ConversionError, match="negative"):
        Shape([-1]).numel()


def test_another_extension_exchanges_tensors():
    array = np.zeros(2, np.float32)
    tensor_probe.set_first(array, 5)
    assert array.tolist() == [5, 0]
    assert type(tensor_probe.zeros([2])) is Tensor
    assert "statekit.TensorLike) -> statekit.Tensor" in tensor_probe.same.__doc__
    with pytest.raises(TypeError, match="incompatible"):
        tensor_probe.same([1.0])
    arrays = [GRID, Tensor(), Wrapper(GRID)]
    others = [np.float32(1), [1], b"", np.ndarray]
    assert [tensor_probe.is_array(x) for x in arrays + others] == [True] * 3 + [False] * 4


@pytest.mark.parametrize(
    "next_step",
    [lambda: time.sleep(0), lambda: tensor_probe.same(GRID)],
    ids=["the interpreter's turn", "the module's next array"],
)
def test_a_thread_without_the_gil_can_drop_an_array(next_step):
    array = np.ones(3)
    alive = weakref.ref(array)
    tensor_probe.keep(array)
    del array
    tensor_probe.drop_on_a_thread()
    next_step()
    assert alive() is None


def test_a_static_tensor_outlives_the_interpreter():
    assert run("import numpy, tensor_probe; tensor_probe.keep(numpy.ones(3))") == (0, "")


def test_nothing_optional_is_imported_or_needed():
    script = """
import sys
sys.modules["ml_dtypes"] = None
import statekit, tensor_probe
assert not tensor_probe.is_array(1) and not {"numpy", "torch"} & set(sys.modules)
statekit.Tensor([1.5], "bfloat16").numpy()
"""
    assert "statekit.ConversionError: NumPy has no bfloat16 of its own; install" in run(script)[1]
