"""Walks and describes what a checkpoint holds, for the command line and for notebooks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from statekit._errors import DecodeError
from statekit._native import Tensor
from statekit._records import EnumMember, Record
from statekit._text import brief

Path = tuple[Any, ...]
_CONTAINERS = (dict, Record, list, tuple, slice)

VERSIONS = "_metadata"
"""The attribute in which a state dict has its modules' versions. It is no part of the content."""


def attributes(node: object) -> dict[Any, Any]:
    """Those that a dict has besides its items."""
    return getattr(node, "__dict__", {}) if isinstance(node, dict) else {}


def _repeats(field: Any, entry: Any) -> bool:
    if field is entry or type(field) is not type(entry):
        return field is entry
    if isinstance(field, tuple):
        return len(field) == len(entry) and all(map(_repeats, field, entry))
    if isinstance(field, float | complex):
        return repr(field) == repr(entry)
    return not isinstance(field, _CONTAINERS) and bool(field == entry)


def _record_items(record: Record) -> dict[Any, Any]:
    """A subclass of dict has its entries, and then the fields that do not repeat one."""
    fields = dict(vars(record))
    entries = fields.pop("__entries__", None)
    if isinstance(entries, dict) and all(
        _repeats(fields[name], entries[name]) for name in fields.keys() & entries.keys()
    ):
        return {**entries, **fields}
    return vars(record)


def children(node: object) -> list[tuple[Any, Any]]:
    """The keys and values inside a container. An empty one counts as a leaf."""
    if isinstance(node, dict):
        return [*node.items(), *(pair for pair in attributes(node).items() if pair[0] != VERSIONS)]
    if isinstance(node, Record):
        return list(_record_items(node).items())
    if isinstance(node, slice):  # It is a leaf, unless it holds more than single values.
        parts = [(name, getattr(node, name)) for name in ("start", "stop", "step")]
        return parts if any(isinstance(part, _CONTAINERS) for _, part in parts) else []
    return list(enumerate(node)) if isinstance(node, list | tuple) else []


def type_name(node: object) -> str:
    if isinstance(node, Record):
        return node.type_name
    return "dict" if isinstance(node, dict) else type(node).__name__


def key_text(key: object) -> str:
    if isinstance(key, EnumMember) and key._is_value and isinstance(key.value, int | str):
        key = key.value  # As the formats that have no enums name it.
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


def all_parts(roots: Iterable[object], seen: set[int], into_records: bool = True) -> Iterator[Any]:
    """Each object in ``roots`` that is not yet ``seen``, with those that have no name, as keys."""
    pending = list(roots)
    while pending:
        if id(node := pending.pop()) in seen:
            continue
        seen.add(id(node))
        yield node
        if isinstance(node, dict):
            pending += [*node, *node.values(), *attributes(node).values()]
        elif isinstance(node, Record) and into_records:
            pending += vars(node).values()
        elif isinstance(node, list | tuple | set | frozenset):
            pending += node
        elif isinstance(node, slice):
            pending += [node.start, node.stop, node.step]
        elif isinstance(node, EnumMember):
            pending += node._note.values()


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
        if isinstance(node, _CONTAINERS) and id(node) not in self._totals:
            self._count(node)
        return self._totals.get(id(node)) or Totals(1)

    def _count(self, root: object) -> None:
        """It does not recurse, as a file may nest deeper than Python's calls may."""
        pending: list[tuple[object, list[tuple[Any, Any]] | None]] = [(root, None)]
        while pending:
            node, below = pending.pop()
            if below is not None:
                self._totals[id(node)] = self._sum(below) if below else Totals(1)
            elif id(node) not in self._totals:
                pending.append((node, below := children(node)))
                pending += [(child, None) for _, child in below if isinstance(child, _CONTAINERS)]

    def _sum(self, below: list[tuple[Any, Any]]) -> Totals:
        self._distinct += len(below)
        total = Totals()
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

    def require_listable(self, more: int = 0) -> None:
        """Shared containers, or a long key over many leaves, can spell out endless names.

        ``more`` is the size of what is listed besides.
        """
        totals = self.totals(self.root)
        size = totals.leaves * BYTES_FOR_A_NAME + totals.name_length + more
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
