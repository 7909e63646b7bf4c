"""``statekit inspect``: a checkpoint as a tree, or as JSON."""

import math
import operator
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from rich.console import Console
from rich.text import Text
from rich.tree import Tree as RichTree

from statekit import Error, Tensor
from statekit._cli.common import Checkpoint, Totals, described, totals
from statekit._cli.folding import folded
from statekit._display.summary import counted, dtype_text, size_text, type_name
from statekit._native import _Node
from statekit._text import brief, printable

# Of the children that hold no tensors, this many are shown for each container.
MOST_PLAIN = 30

Path = tuple[str, ...]
# A node, or the totals of the keys that are cut to one name.
Child = _Node | Totals


class Row(NamedTuple):
    depth: int
    name: str
    detail: str


class _Outline:
    """The rows of a tree, down to names of ``depth`` parts."""

    def __init__(self, depth: int | None, fold: bool) -> None:
        self._depth = depth
        self._fold = fold
        self._seen: dict[int, Path] = {}
        self._looks: dict[int, int] = {}
        self._numbers: dict[Hashable, int] = {}

    def rows(self, root: _Node) -> Iterator[Row]:
        pending: list[Row | tuple[Path, Child, int]] = [((), root, 1)]
        while pending:
            if isinstance(item := pending.pop(), Row):
                yield item
                continue
            path, child, count = item
            detail, has_more = _detail(child)
            if has_more and isinstance(child, _Node):
                if (first := self._seen.setdefault(child.identity(), path)) is not path:
                    detail = f"same as {'.'.join(first)}"
                else:
                    pending += reversed(list(self._shown_children(child, path)))
            times = f"  x{count:,}" if count > 1 else ""
            yield Row(len(path), (path[-1] or "''") if path else "", detail + times)

    def _shown_children(self, node: _Node, path: Path) -> Iterator[Row | tuple[Path, Child, int]]:
        children: list[tuple[str, Child]] = list(node.children())
        if self._depth is not None:
            room = self._depth - sum(key.replace("..", "").count(".") + 1 for key in path)
            children = _cut(node.children(), room) if room > 0 else []
        shown = folded(children, self._look) if self._fold else ((*each, 1) for each in children)
        plain = 0
        for key, child, count in shown:
            has_tensors = _totals(child).tensors != 0
            plain += not has_tensors
            if has_tensors or plain <= MOST_PLAIN:
                yield (*path, key), child, count
        if plain > MOST_PLAIN:
            yield Row(len(path) + 1, "...", f"{plain - MOST_PLAIN:,} more values; --json lists all")

    def _look(self, child: Child) -> int | None:
        return self._number(child) if _totals(child).tensors else None

    def _number(self, child: Child) -> int:
        """Is the same for children whose rows would be."""
        detail, has_more = _detail(child)
        if not has_more or not isinstance(child, _Node):
            return self._numbers.setdefault(detail, len(self._numbers))
        if child.identity() not in self._looks:
            look = (detail, *[(key, self._number(part)) for key, part in child.children()])
            self._looks[child.identity()] = self._numbers.setdefault(look, len(self._numbers))
        return self._looks[child.identity()]


def _totals(child: Child) -> Totals:
    return child if isinstance(child, Totals) else totals(child)


def _cut(children: list[tuple[str, _Node]], room: int) -> list[tuple[str, Child]]:
    """The children, of which those with more than ``room`` parts in their keys are summed up."""
    rows: list[tuple[str, Child]] = []
    places: dict[str, int] = {}
    for key, child in children:
        if len(parts := key.split(".")) <= room:
            rows.append((key, child))
            continue
        start = ".".join(parts[:room])
        if (at := places.setdefault(start, len(rows))) == len(rows):
            rows.append((start, Totals(0, 0, 0, 0)))
        rows[at] = start, Totals(*map(operator.add, _totals(rows[at][1]), totals(child)))
    return rows


def _scalar_text(node: _Node) -> str:
    try:
        tensor = node.read()
    except Error:
        tensor = None  # It is for verify to report.
    if tensor is None:
        return ""
    value = tensor.item()
    # A float's digits beyond its dtype's are those of the double that holds it.
    is_narrow = isinstance(value, float) and tensor.nbytes < 8
    return f"  = {float(f'{value:.7g}') if is_narrow else value}"


def _detail(node: Child) -> tuple[str, bool]:
    """What a row says of a node, and whether children follow."""
    if isinstance(node, Totals):
        return str(node) if node.tensors else counted(node.leaves, "value"), False
    counts = totals(node)
    if node.kind() == "tensor" or node.packed_type():
        is_scalar = node.kind() == "tensor" and counts.elements == 1 and not node.object().shape
        value = _scalar_text(node) if is_scalar else ""
        return f"{described(node)}  {size_text(counts.nbytes)}{value}", False
    if not (count := node.child_count()):
        return brief(node.object()), False
    if node.kind() in ("list", "tuple") and not counts.tensors and counts.leaves == count:
        size = f"  {counted(count, 'item')}" if count > 6 else ""
        return brief(node.object()) + size, False
    return node.type_name() + (f"  {counts}" if counts.tensors else ""), True


def _key_text(key: object) -> str:
    return key if isinstance(key, str) else brief(key)


def show_tree(
    file: str, document: Checkpoint, console: Console, levels: int | None, fold: bool
) -> None:
    root = document.content
    kind = f"  {root.type_name()}" if root.kind() == "record" else ""
    rows = [Row(0, file, document.format + kind)]
    content = list(_Outline(levels, fold).rows(root))
    # The file's own row stands for a root that is a container.
    rows += content[1:] or [Row(1, "(root)", content[0].detail)]
    notes = [f"metadata {_key_text(k)}: {brief(v)}" for k, v in document.metadata.items()]
    notes.append(f"total: {totals(root)}")

    if console.file.isatty():
        branches: list[RichTree] = []
        for depth, name, detail in rows:
            label = Text.assemble((printable(name), "bold"), "  ", (printable(detail), "cyan"))
            branch = branches[depth - 1].add(label) if depth else RichTree(label, guide_style="dim")
            branches[depth:] = [branch]
        console.print(branches[0])
    else:
        for depth, name, detail in rows:
            print("  " * depth + printable(f"{name}  {detail}"))
    for note in notes:
        print(printable(note))


def _json_value(value: object) -> Any:
    """The value itself where every JSON reader gets it right, and else a description."""
    if isinstance(value, int):
        return value if value.bit_length() <= 64 else brief(value)
    is_plain = isinstance(value, str | None) or (isinstance(value, float) and math.isfinite(value))
    return value if is_plain else brief(value)


def as_json(file: str, document: Checkpoint) -> dict[str, Any]:
    tensors, values = [], []
    dtypes: Counter[str] = Counter()
    for name, node in document.content.leaves():
        leaf = node.object()
        if node.packed_type() or (isinstance(leaf, Tensor) and leaf.defined):
            dtype, own = node.packed_type() or dtype_text(leaf.dtype), totals(node)
            dtypes[dtype] += own.elements
            tensors.append(
                {
                    "name": name,
                    "dtype": dtype,
                    "shape": list(leaf["shape"] if node.packed_type() else leaf.shape),
                    "elements": own.elements,
                    "bytes": own.nbytes,
                }
            )
        else:
            values.append({"name": name, "type": type_name(leaf), "value": _json_value(leaf)})
    counts = totals(document.content)
    return {
        "file": file,
        "format": document.format,
        "metadata": {_key_text(k): _json_value(v) for k, v in document.metadata.items()},
        "tensors": tensors,
        "values": values,
        "totals": {
            "tensors": len(tensors),
            "elements": counts.elements,
            "bytes": counts.nbytes,
            "elements_by_dtype": dict(dtypes),
        },
    }
