"""The well-known types of NumPy and torch that a `Tensor` cannot hold, to and from records."""

import functools
import math
import re
import sys
from collections.abc import Callable
from typing import Any

from statekit._classes.record_checks import Classes, checked_shape, fields, require
from statekit._records import Record

_SPARSE_INDICES = {
    "sparse_coo": ("indices",),
    "sparse_csr": ("crow_indices", "col_indices"),
    "sparse_bsr": ("crow_indices", "col_indices"),
    "sparse_csc": ("ccol_indices", "row_indices"),
    "sparse_bsc": ("ccol_indices", "row_indices"),
}

# The dtype of the integers, and how many elements each of those packs.
_QUANTIZED = {
    "qint8": ("int8", 1),
    "quint8": ("uint8", 1),
    "qint32": ("int32", 1),
    "quint4x2": ("uint8", 2),
    "quint2x4": ("uint8", 4),
}

_PER_TENSOR = "torch.per_tensor_affine"
_PER_CHANNEL = ("torch.per_channel_affine", "torch.per_channel_affine_float_qparams")
_QSCHEMES = (
    _PER_TENSOR,
    *_PER_CHANNEL,
    "torch.per_tensor_symmetric",
    "torch.per_channel_symmetric",
)
_TORCH_CONSTANTS = (*_QSCHEMES, *(f"torch.{name}" for name in _QUANTIZED))

# How many times larger than its stored form something may be that is allocated or read through.
_MOST_GROWTH = 1024
_MOST_STRING_GROWTH = 32


def _unbacked_size(array_bytes: int, values: Any) -> int:
    """How many more characters the strings must have, for an array of this size to be made."""
    return array_bytes // _MOST_STRING_GROWTH - (64 + len(values) + sum(map(len, values)))


def _strings_record(array: Any) -> Record:
    values = array.ravel().tolist()
    # If the dtype is vastly wider than the strings, some keep the zeros that pad them.
    width, zero = (
        (array.itemsize // 4, "\0") if array.dtype.kind == "U" else (array.itemsize, b"\0")
    )
    missing = _unbacked_size(array.nbytes, values)
    for index, value in enumerate(values):
        if missing <= 0:
            break
        count = min(missing, width - len(value))
        values[index] += zero * count
        missing -= count
    described = {"dtype": array.dtype.str, "shape": array.shape, "values": values}
    return Record("numpy.str_array", described)


def numpy_record(obj: Any) -> Record | None:
    numpy = sys.modules.get("numpy")
    if numpy is None or type(obj) not in (numpy.ndarray, numpy.datetime64, numpy.timedelta64):
        return None
    if obj.dtype.kind in "US":
        return _strings_record(obj)
    keeps_class = obj.ndim > 0 or type(obj) is not numpy.ndarray  # No axes make a scalar.
    if obj.dtype.kind in "Mm" and obj.dtype.isnative and keeps_class:
        name, _, unit = obj.dtype.name.removesuffix("]").partition("[")
        return Record(f"numpy.{name}", {"unit": unit, "values": numpy.asarray(obj).view("int64")})
    return None


def _strings(record: Record) -> object:
    import numpy

    wanted: dict[str, Classes] = {"dtype": str, "shape": (tuple, list), "values": (tuple, list)}
    name, shape, values = fields(record, wanted)
    require(bool(re.fullmatch(r"([<>]U|\|S)[0-9]{1,10}", name)), "a dtype of strings", name)
    cls, width = (str if name[1] == "U" else bytes), int(name[2:])
    count = math.prod(checked_shape(shape))
    require(len(values) == count, f"{count} values", len(values))
    if cls is str:  # A str with a lone surrogate loads as bytes.
        values = [v.decode(errors="surrogatepass") if type(v) is bytes else v for v in values]
    for value in values:
        if type(value) is not cls or len(value) > width:
            require(False, f"values that fit {name}", value)
    dtype = numpy.dtype(name)
    is_backed = _unbacked_size(count * dtype.itemsize, values) <= 0
    require(is_backed, "a dtype in proportion to the strings", name)
    return numpy.array(values, dtype).reshape(shape)


def _as_tensor(value: Any) -> Any:
    from statekit._native import Tensor  # It imports this module.

    require(hasattr(type(value), "__dlpack__"), "a tensor", value)
    return value if isinstance(value, Tensor) else Tensor(value)


def _moments(kind: str, record: Record) -> object:
    unit, values = fields(record, {"unit": str, "values": object})
    is_unit = re.fullmatch(r"([1-9][0-9]{0,8})?([YMWDhm]|[munpfa]?s)|", unit)
    require(bool(is_unit), "a unit of time", unit)
    array = _as_tensor(values).numpy()
    require(array.dtype == "int64", "values of int64", array.dtype.name)
    array = array.view(f"{kind}[{unit}]" if unit else kind)
    return array if array.ndim else array[()]


NUMPY_MAKERS: dict[str, Callable[[Record], object]] = {
    "numpy.str_array": _strings,
    "numpy.datetime64": functools.partial(_moments, "datetime64"),
    "numpy.timedelta64": functools.partial(_moments, "timedelta64"),
}


def _sparse_record(tensor: Any, layout: str) -> Record:
    shape = tuple(tensor.shape)
    if layout == "sparse_coo":  # Only these accessors take one that is not coalesced.
        parts = {
            "indices": tensor._indices().contiguous(),
            "values": tensor._values(),
            "shape": shape,
        }
        parts["is_coalesced"] = tensor.is_coalesced()
    else:
        parts = {name: getattr(tensor, name)() for name in (*_SPARSE_INDICES[layout], "values")}
        parts["shape"] = shape
    return Record(f"torch.{layout}", parts)


def _quantized_record(torch: Any, tensor: Any) -> Record:
    dtype = str(tensor.dtype).removeprefix("torch.")
    integers, packing = _QUANTIZED[dtype]
    shape, strides, offset = tuple(tensor.shape), tensor.stride(), tensor.storage_offset()
    values = torch.empty(0, dtype=getattr(torch, integers), device=tensor.device)
    values.set_(tensor.untyped_storage(), *((offset, shape, strides) if packing == 1 else ()))
    parts = {"values": values, "dtype": dtype}
    if str(tensor.qscheme()) == _PER_TENSOR:
        parts.update(qscheme=_PER_TENSOR, scale=tensor.q_scale(), zero_point=tensor.q_zero_point())
    else:
        parts.update(
            qscheme=_PER_CHANNEL[0],  # The dtype of the zero points tells the two apart.
            scale=tensor.q_per_channel_scales(),
            zero_point=tensor.q_per_channel_zero_points(),
            axis=tensor.q_per_channel_axis(),
        )
    parts["shape"] = shape
    if packing > 1:
        parts.update(strides=strides, offset=offset)
    return Record("torch.quantized_tensor", parts)


def torch_record(obj: Any) -> Record | None:
    torch = sys.modules.get("torch")
    if torch is None:
        return None
    if type(obj) in (torch.qscheme, torch.dtype) and str(obj) in _TORCH_CONSTANTS:
        return Record(str(obj), {"__global__": True})
    if type(obj) not in (torch.Tensor, torch.nn.Parameter) or obj.is_meta:
        return None
    if (layout := str(obj.layout).removeprefix("torch.")) in _SPARSE_INDICES:
        return _sparse_record(obj.detach(), layout)
    return _quantized_record(torch, obj) if obj.is_quantized else None


def _as_torch(value: Any) -> Any:
    import torch

    return value if type(value) is torch.Tensor else _as_tensor(value).torch()


def _to_scan(value: Any) -> Any:
    """A tensor that torch will read through. One that is broadcast could keep it for hours."""
    tensor = _as_torch(value)
    is_backed = tensor.nbytes <= _MOST_GROWTH * tensor.untyped_storage().nbytes()
    require(is_backed, "a tensor with data of its own, and no broadcast shape", tuple(tensor.shape))
    return tensor


def _sparse(layout: str, record: Record) -> object:
    import torch

    wanted: dict[str, Classes] = dict.fromkeys(_SPARSE_INDICES[layout], object)
    wanted |= {"values": object, "shape": tuple}
    if layout == "sparse_coo":
        wanted["is_coalesced"] = (bool, type(None))
        indices, values, shape, is_coalesced = fields(record, wanted, optional=1)
        indices = _to_scan(indices)
        require(indices.dtype == torch.int64, "indices of int64", indices.dtype)
        parts = indices, _as_torch(values), checked_shape(shape)
        return torch.sparse_coo_tensor(*parts, check_invariants=True, is_coalesced=is_coalesced)
    compressed, plain, values, shape = fields(record, wanted)
    compressed, plain = _to_scan(compressed), _to_scan(plain)
    # torch's own check trusts the offsets as it checks the indices that they point to.
    count = plain.shape[-1]
    require(bool(((compressed >= 0) & (compressed <= count)).all()), "offsets in range", compressed)
    given = compressed, plain, _as_torch(values), checked_shape(shape)
    make = functools.partial(torch.sparse_compressed_tensor, *given, layout=getattr(torch, layout))
    try:
        return make(check_invariants=True)
    except RuntimeError as error:  # SciPy leaves indices unsorted, and torch works with that.
        if "sorted and distinct" not in str(error):
            raise
    # torch has checked the shapes by now, but perhaps not every index.
    axis, is_blocked = layout.endswith("r"), "bs" in layout
    batch_rank = compressed.ndim - 1
    size = shape[batch_rank + axis] // (values.shape[batch_rank + 1 + axis] if is_blocked else 1)
    has_ends = (compressed[..., 0] == 0).all() and (compressed[..., -1] == count).all()
    require(bool(has_ends and (compressed.diff() >= 0).all()), "offsets that rise", compressed)
    require(bool(((plain >= 0) & (plain < size)).all()), "indices in range", plain)
    return make(check_invariants=False)


def _empty_quantized(record: Record, size: tuple[int, ...], dtype: Any) -> Any:
    import torch

    scale, zero_point, axis = (vars(record).get(name) for name in ("scale", "zero_point", "axis"))
    if record["qscheme"] == _PER_TENSOR:
        found = scale, zero_point, axis
        is_pair = type(scale) is float and type(zero_point) is int and axis is None
        require(is_pair, "one scale and one zero point", found)
        return torch._empty_affine_quantized(size, scale=scale, zero_point=zero_point, dtype=dtype)
    require(record["qscheme"] in _PER_CHANNEL, "an affine qscheme", record["qscheme"])
    require(axis is not None and 0 <= axis < len(size), "the number of an axis", axis)
    if isinstance(scale, list) and isinstance(zero_point, list):  # From an old torch.
        numbers = scale + zero_point
        require(all(type(number) in (int, float) for number in numbers), "numbers", numbers)
        scale, zero_point = torch.tensor(scale, dtype=torch.float64), torch.tensor(zero_point)
    scale, zero_point = _to_scan(scale), _to_scan(zero_point)
    count = record["shape"][axis]
    shapes = tuple(scale.shape), tuple(zero_point.shape)
    require(shapes == ((count,), (count,)), f"{count} scales and zero points", shapes)
    return torch._empty_per_channel_affine_quantized(
        size, scales=scale, zero_points=zero_point, axis=axis, dtype=dtype
    )


def _quantized(record: Record) -> object:
    import torch

    wanted: dict[str, Classes] = {"values": object, "dtype": str, "shape": tuple, "qscheme": str}
    wanted |= {"scale": object, "zero_point": object, "axis": int, "strides": tuple, "offset": int}
    values, name, shape, *_, strides, offset = fields(record, wanted, optional=3)
    require(name in _QUANTIZED, "a quantized dtype", name)
    integers, packing = _QUANTIZED[name]
    values, shape, dtype = _as_torch(values), checked_shape(shape), getattr(torch, name)
    require(values.dtype == getattr(torch, integers), f"values of {integers}", values.dtype)
    if packing == 1:
        require(tuple(values.shape) == shape, f"values of shape {shape}", tuple(values.shape))
        tensor = _empty_quantized(record, (0,) * len(shape), dtype)
        return tensor.set_(
            values.untyped_storage(), values.storage_offset(), shape, values.stride()
        )
    values = _to_scan(values)
    require(values.ndim == 1, "packed bytes", values)
    require(math.prod(shape) <= packing * len(values), f"the bytes of shape {shape}", len(values))
    tensor = _empty_quantized(record, shape, dtype)
    packed = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
    if (strides, offset) != (tensor.stride(), 0) or len(packed) > len(values):
        return record  # torch checks no view of packed elements against its storage.
    packed.copy_(values[: len(packed)])
    return tensor


def _constant(name: str, record: Record) -> object:
    import torch

    require(fields(record, {"__global__": bool})[0], "the name of a constant", record)
    return getattr(torch, name.removeprefix("torch."))


TORCH_MAKERS: dict[str, Callable[[Record], object]] = {
    "torch.quantized_tensor": _quantized,
    **{f"torch.{layout}": functools.partial(_sparse, layout) for layout in _SPARSE_INDICES},
    **{name: functools.partial(_constant, name) for name in _TORCH_CONSTANTS},
}
