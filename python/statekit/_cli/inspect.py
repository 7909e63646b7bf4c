"""``statekit inspect``: a checkpoint as a tree, or as JSON."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from rich.console import Console
from rich.text import Text
from rich.tree import Tree as RichTree

from statekit import Tensor
from statekit._cli.common import Checkpoint, totals
from statekit._display.summary import counted, describe, dtype_text, size_text, type_name
from statekit._native import _Node
from statekit._text import brief, printable

# Of the children that hold no tensors, this many are shown for each container.
MOST_PLAIN = 30

Path = tuple[str, ...]
Children = list[tuple[str, _Node]]


class Row(NamedTuple):
    depth: int
    name: str
    detail: str


def _rows(root: _Node) -> Iterator[Row]:
    seen: dict[int, Path] = {}
    pending: list[Row | tuple[Path, _Node]] = [((), root)]
    while pending:
        if isinstance(item := pending.pop(), Row):
            yield item
            continue
        path, node = item
        detail, children = _detail(node, path, seen)
        yield Row(len(path), (path[-1] or "''") if path else "", detail)
        pending += reversed(list(_shown_children(children, path)))


def _detail(node: _Node, path: Path, seen: dict[int, Path]) -> tuple[str, Children]:
    """What a row says of a node, and the children that follow."""
    if node.kind() == "tensor":
        return f"{describe(node.object())}  {size_text(totals(node).nbytes)}", []
    if not (count := node.child_count()):
        return brief(node.object()), []
    counts = totals(node)
    if node.kind() in ("list", "tuple") and not counts.tensors and counts.leaves == count:
        size = f"  {counted(count, 'item')}" if count > 6 else ""
        return brief(node.object()) + size, []
    if (first := seen.setdefault(node.identity(), path)) is not path:
        return f"same as {'.'.join(first)}", []
    return node.type_name() + (f"  {counts}" if counts.tensors else ""), node.children()


def _shown_children(children: Children, path: Path) -> Iterator[Row | tuple[Path, _Node]]:
    plain = 0
    for key, child in children:
        has_tensors = totals(child).tensors != 0
        plain += not has_tensors
        if has_tensors or plain <= MOST_PLAIN:
            yield (*path, key), child
    if plain > MOST_PLAIN:
        yield Row(len(path) + 1, "...", f"{plain - MOST_PLAIN:,} more values; --json lists all")


def _key_text(key: object) -> str:
    return key if isinstance(key, str) else brief(key)


def show_tree(file: str, document: Checkpoint, console: Console) -> None:
    root = document.content
    kind = f"  {root.type_name()}" if root.kind() == "record" else ""
    rows = [Row(0, file, document.format + kind)]
    content = list(_rows(root))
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
        if isinstance(leaf, Tensor) and leaf.defined:
            dtypes[dtype_text(leaf)] += leaf.numel()
            tensors.append(
                {
                    "name": name,
                    "dtype": dtype_text(leaf),
                    "shape": list(leaf.shape),
                    "elements": leaf.numel(),
                    "bytes": leaf.nbytes,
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
