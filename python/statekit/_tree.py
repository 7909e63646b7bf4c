"""Walks and describes what a checkpoint holds, for the command line and for notebooks."""

import reprlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from statekit._errors import DecodeError
from statekit._native import Tensor
from statekit._records import Record

Path = tuple[Any, ...]


def printable(text: object) -> str:
    """Text from a file, with escapes for all that a terminal would act on."""
    text = str(text)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def children(node: object) -> list[tuple[Any, Any]]:
    """The keys and values inside a container. An empty one counts as a leaf."""
    if isinstance(node, dict | Record):
        return list((node if isinstance(node, dict) else vars(node)).items())
    return list(enumerate(node)) if isinstance(node, list | tuple) else []


def type_name(node: object) -> str:
    return node.type_name if isinstance(node, Record) else type(node).__name__


class _Brief(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxstring = self.maxother = 80
        self.maxlevel = 2

    def repr_int(self, x: int, level: int) -> str:
        # Python refuses to print a very long int.
        return repr(x) if x.bit_length() <= 256 else f"<int of {x.bit_length()} bits>"

    def repr_Record(self, x: Record, level: int) -> str:
        return f"{x.type_name}({'...' if children(x) else ''})"


brief = _Brief().repr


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

    def __str__(self) -> str:
        parts = counted(self.tensors, "tensor"), counted(self.elements, "element")
        return ", ".join((*parts, size_text(self.nbytes)))


class Tree:
    """A checkpoint's content, in which one container may appear in many places."""

    def __init__(self, root: object) -> None:
        self.root = root
        self._totals: dict[int, Totals] = {}
        self._distinct = 0

    def totals(self, node: object) -> Totals:
        if isinstance(node, Tensor):
            return Totals(1, 1, node.numel(), node.nbytes)
        if id(node) in self._totals:
            return self._totals[id(node)]
        if not (below := children(node)):
            return Totals(1)
        self._distinct += len(below)
        total = self._totals[id(node)] = Totals()
        for _, child in below:
            part = self.totals(child)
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
        """A few bytes of shared containers can spell out more names than can ever be listed."""
        count = self.totals(self.root).leaves
        if count > (most := 1_000_000 + 64 * self._distinct):
            raise DecodeError(f"its shared containers expand past the limit of {most:,} names")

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
