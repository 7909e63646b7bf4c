"""The state layer of an ML runtime: tensors, parameters and checkpoints, shared with C++."""

import importlib as _importlib
import typing as _typing

from statekit import _methods
from statekit._background import CheckpointManager, save_async
from statekit._checkpoint import open as open  # Not in __all__, where it would hide the built-in.
from statekit._classes.annotations import TensorLike
from statekit._classes.registry import register
from statekit._errors import (
    ConversionError,
    DecodeError,
    EncodeError,
    Error,
    IoError,
    LossWarning,
    NotFoundError,
)
from statekit._io import Document, load, load_document, loads
from statekit._limits import Limits
from statekit._modules import state_dict
from statekit._native import (
    ClassInstanceType,
    DataConverter,
    Device,
    DType,
    ParamValue,
    Property,
    ResolveType,
    Scope,
    Shape,
    Tensor,
    TensorProperties,
    Value,
    Variable,
    __version__,
)
from statekit._paths import get_include
from statekit._plain import asdict
from statekit._records import EnumMember, Record
from statekit._saving import dumps, save, save_index

dtype_t = DType
device_t = Device

CPU = Device.CPU
GPU = Device.GPU
Bool = DType.Bool
Int8 = DType.Int8
Int16 = DType.Int16
Int32 = DType.Int32
Int64 = DType.Int64
UInt8 = DType.UInt8
UInt16 = DType.UInt16
UInt32 = DType.UInt32
UInt64 = DType.UInt64
Float16 = DType.Float16
BFloat16 = DType.BFloat16
Float32 = DType.Float32
Float64 = DType.Float64
Complex64 = DType.Complex64
Complex128 = DType.Complex128
Float8E4M3FN = DType.Float8E4M3FN
Float8E5M2 = DType.Float8E5M2
Float8E4M3FNUZ = DType.Float8E4M3FNUZ
Float8E5M2FNUZ = DType.Float8E5M2FNUZ
Float8E8M0FNU = DType.Float8E8M0FNU

__all__ = [
    "CPU",
    "GPU",
    "BFloat16",
    "Bool",
    "CheckpointManager",
    "ClassInstanceType",
    "Complex64",
    "Complex128",
    "ConversionError",
    "DType",
    "DataConverter",
    "DecodeError",
    "Device",
    "Document",
    "EncodeError",
    "EnumMember",
    "Error",
    "Float8E4M3FN",
    "Float8E4M3FNUZ",
    "Float8E5M2",
    "Float8E5M2FNUZ",
    "Float8E8M0FNU",
    "Float16",
    "Float32",
    "Float64",
    "Int8",
    "Int16",
    "Int32",
    "Int64",
    "IoError",
    "Limits",
    "LossWarning",
    "NotFoundError",
    "ParamValue",
    "Property",
    "Record",
    "ResolveType",
    "Scope",
    "Shape",
    "Tensor",
    "TensorLike",
    "TensorProperties",
    "UInt8",
    "UInt16",
    "UInt32",
    "UInt64",
    "Value",
    "Variable",
    "__version__",
    "asdict",
    "device_t",
    "dtype_t",
    "dumps",
    "get_include",
    "load",
    "load_document",
    "loads",
    "register",
    "save",
    "save_async",
    "save_index",
    "state_dict",
]

_methods.add_methods()

# Pickles, signatures and messages then name each class and function as users do.
for _name in (*__all__, "open"):
    if callable(globals()[_name]):
        globals()[_name].__module__ = __name__
del _name

if not _typing.TYPE_CHECKING:  # To a type checker, this would make every name exist.

    def __getattr__(name: str) -> object:
        """The submodules that import a large library do so only when they are used."""
        if name in ("lightning", "torch"):
            return _importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
