"""The state layer of an ML runtime: tensors, parameters and checkpoints, shared with C++."""

from statekit._errors import (
    ConversionError,
    DecodeError,
    EncodeError,
    Error,
    IoError,
    NotFoundError,
)
from statekit._native import Device, DType, Shape, Tensor
from statekit._typing import TensorLike

__all__ = [
    "ConversionError",
    "DType",
    "DecodeError",
    "Device",
    "EncodeError",
    "Error",
    "IoError",
    "NotFoundError",
    "Shape",
    "Tensor",
    "TensorLike",
]
