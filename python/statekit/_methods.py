"""The methods of the native classes that are written in Python."""

from typing import Any

from statekit import _pickling
from statekit._errors import ConversionError
from statekit._native import DType, ParamValue, Property, Scope, Tensor, Value


def _repr_html_(self: Any) -> str:
    """A table for notebooks. It is cut short when large, and reads no more than it shows."""
    from statekit._display.html import render  # Here, so that importing statekit stays quick.

    return render(self)


def _parse_dtype(cls: type[DType], spelling: object) -> DType | None:
    if spelling is None or isinstance(spelling, int):
        return None
    try:
        return Tensor([], spelling).dtype
    except ConversionError as error:
        raise ValueError(str(error)) from None


def _numpy_dtype(self: DType) -> Any:
    """NumPy's dtype. bfloat16 and the float8 types need ml_dtypes."""
    return Tensor([], self).numpy().dtype


def _torch_dtype(self: DType) -> Any:
    """torch's dtype."""
    return Tensor([], self).torch().dtype


_METHODS: dict[type, dict[str, object]] = {
    DType: {"_missing_": classmethod(_parse_dtype), "numpy": _numpy_dtype, "torch": _torch_dtype},
    Tensor: {
        "__reduce__": _pickling.reduce_tensor,
        "__copy__": _pickling.copy_tensor,
        "_repr_html_": _repr_html_,
    },
    Value: {"__reduce__": _pickling.reduce_value},
    ParamValue: {"_repr_html_": _repr_html_},
    Property: {"_repr_html_": _repr_html_},
    Scope: {"_repr_html_": _repr_html_},
}


def add_methods() -> None:
    for cls, methods in _METHODS.items():
        for name, method in methods.items():
            setattr(cls, name, method)
