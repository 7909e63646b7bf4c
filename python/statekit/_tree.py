"""Walks and describes what a checkpoint holds, for the command line and for notebooks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from statekit._errors import DecodeError
from statekit._native import Tensor
from statekit._records import Record
from statekit._text import brief

Path = tuple[Any, ...]
_CONTAINERS = (dict, Record, list, tuple, slice)


def children(node: object) -> list[tuple[Any, Any]]:
    """The keys and values inside a container. An empty one counts as a leaf."""
    if isinstance(node, dict | Record):
        return list((node if isinstance(node, dict) else vars(node)).items())
    if isinstance(node, slice):  # It is a leaf, unless it holds more than single values.
        parts = [(name, getattr(node, name)) for name in ("start", "stop", "step")]
        return parts if any(isinstance(part, _CONTAINERS) for _, part in parts) else []
    return list(enumerate(node)) if isinstance(node, list | tuple) else []


def type_name(node: object) -> str:
    return node.type_name if isinstance(node, Record) else type(node).__name__


def key_text(key: object) -> str:
    return key if isinstance(key, str) else brief(key)


def dotted(path: Path) -> str:
    return ".".join(map(key_text, path))


def dtype_text(tensor: Tensor) -> str:
    return tensor.dtype.name.lower().replace("float8", "float8_")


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
    return f"{dtype_text(leaf)} {list(leaf.shape)}"


@dataclass
class Totals:
    """Counts a tensor once for each name that it has."""

    leaves: int = 0
    tensors: int = 0
    elements: int = 0
    nbytes: int = 0
    name_length: int = 0
    """Of all the leaves' dotted names together."""

    def __str__(self) -> str:
        parts = counted(self.tensors, "tensor"), counted(self.elements, "element")
        return ", ".join((*parts, size_text(self.nbytes)))


DEFAULT_BYTES = 256 << 20
BYTES_FOR_A_NAME = 256


class Tree:
    """A checkpoint's content, in which one container may appear in many places."""

    def __init__(self, root: object, max_bytes: int | None = None) -> None:
        """`max_bytes` bounds what the names in a listing may expand to."""
        self.root = root
        self._max_bytes = DEFAULT_BYTES if max_bytes is None else max_bytes
        self._totals: dict[int, Totals] = {}
        self._distinct = 0
        self._distinct_length = 0

    def totals(self, node: object) -> Totals:
        if isinstance(node, Tensor):
            return Totals(1, 1, node.numel(), node.nbytes)
        if id(node) in self._totals:
            return self._totals[id(node)]
        if not (below := children(node)):
            return Totals(1)
        self._distinct += len(below)
        total = self._totals[id(node)] = Totals()
        for key, child in below:
            part = self.totals(child)
            key_length = 1 + (len(key) if isinstance(key, str) else 0)
            self._distinct_length += key_length
            total.name_length += part.name_length + part.leaves * key_length
            total.leaves += part.leaves
            total.tensors += part.tensors
            total.elements += part.elements
            total.nbytes += part.nbytes
        return total

    def record_types(self) -> list[str]:
        """The type name of each kind of record, once. A shared container is visited once."""
        names: dict[str, None] = {}
        seen, pending = set(), [self.root]
        while pending:
            if id(node := pending.pop()) not in seen:
                seen.add(id(node))
                if isinstance(node, Record):
                    names[node.type_name] = None
                pending += [child for _, child in reversed(children(node))]
        return list(names)

    def require_listable(self) -> None:
        """Shared containers, or a long key over many leaves, can spell out endless names."""
        totals = self.totals(self.root)
        size = totals.leaves * BYTES_FOR_A_NAME + totals.name_length
        most = self._max_bytes + 64 * (self._distinct * BYTES_FOR_A_NAME + self._distinct_length)
        if size > most:
            raise DecodeError(
                f"its names expand past the limit of {most:,} bytes; "
                "if you trust the input, raise --max-bytes"
            )

    def walk(self) -> Iterator[tuple[Path, Any, bool]]:
        """Each node's path, the node, and whether it is a leaf; parents come first."""
        self.require_listable()
        pending: list[tuple[Path, Any]] = [((), self.root)]
        while pending:
            path, node = pending.pop()
            below = children(node)
            yield path, node, not below
            pending += [((*path, key), child) for key, child in reversed(below)]

    def leaves(self) -> Iterator[tuple[Path, Any]]:
        return ((path, node) for path, node, is_leaf in self.walk() if is_leaf)
