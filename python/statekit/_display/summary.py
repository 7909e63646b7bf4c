"""Describes tensors and other values, for the command line and for notebooks."""

from statekit._native import DType, Tensor
from statekit._records import Record
from statekit._text import brief


def type_name(node: object) -> str:
    if isinstance(node, Record):
        return node.type_name
    return "dict" if isinstance(node, dict) else type(node).__name__


def dtype_text(dtype: DType) -> str:
    return dtype.name.lower().replace("float8", "float8_")


def size_text(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{size} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1024
    return f"{size:.1f} TiB"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def describe(leaf: object) -> str:
    if not isinstance(leaf, Tensor):
        return brief(leaf)
    if not leaf.defined:
        return "undefined tensor"
    return f"{dtype_text(leaf.dtype)} {list(leaf.shape)}"
