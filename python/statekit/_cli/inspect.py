"""``statekit inspect``: a checkpoint as a tree, or as JSON."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from rich.console import Console
from rich.text import Text
from rich.tree import Tree as RichTree

from statekit import Document, Record, Tensor
from statekit._display.summary import (
    Path,
    Tree,
    children,
    counted,
    describe,
    dotted,
    dtype_text,
    key_text,
    size_text,
    type_name,
)
from statekit._text import brief, printable

# Of the children that hold no tensors, this many are shown for each container.
MOST_PLAIN = 30


class Row(NamedTuple):
    depth: int
    name: str
    detail: str


def _rows(tree: Tree) -> Iterator[Row]:
    seen: dict[int, Path] = {}
    pending: list[Row | tuple[Path, object]] = [((), tree.root)]
    while pending:
        if isinstance(item := pending.pop(), Row):
            yield item
            continue
        path, node = item
        detail, is_open = _detail(tree, node, path, seen)
        yield Row(len(path), (key_text(path[-1]) or "''") if path else "", detail)
        if is_open:
            pending += reversed(list(_shown_children(tree, node, path)))


def _detail(tree: Tree, node: object, path: Path, seen: dict[int, Path]) -> tuple[str, bool]:
    """What a row says of a node, and whether its children follow."""
    if isinstance(node, Tensor):
        return f"{describe(node)}  {size_text(node.nbytes)}", False
    if not (below := children(node)):
        return brief(node), False
    totals = tree.totals(node)
    if isinstance(node, list | tuple) and not totals.tensors and totals.leaves == len(below):
        return brief(node) + (f"  {counted(len(below), 'item')}" if len(below) > 6 else ""), False
    if seen.setdefault(id(node), path) is not path:
        return f"same as {dotted(seen[id(node)])}", False
    return type_name(node) + (f"  {totals}" if totals.tensors else ""), True


def _shown_children(tree: Tree, node: object, path: Path) -> Iterator[Row | tuple[Path, object]]:
    plain = 0
    for key, child in children(node):
        has_tensors = tree.totals(child).tensors != 0
        plain += not has_tensors
        if has_tensors or plain <= MOST_PLAIN:
            yield (*path, key), child
    if plain > MOST_PLAIN:
        yield Row(len(path) + 1, "...", f"{plain - MOST_PLAIN:,} more values; --json lists all")


def show_tree(file: str, document: Document, console: Console) -> None:
    tree = Tree(document.content)
    kind = f"  {tree.root.type_name}" if isinstance(tree.root, Record) else ""
    rows = [Row(0, file, document.format + kind)]
    content = list(_rows(tree))
    # The file's own row stands for a root that is a container.
    rows += content[1:] or [Row(1, "(root)", content[0].detail)]
    notes = [f"metadata {key_text(k)}: {brief(v)}" for k, v in document.metadata.items()]
    notes.append(f"total: {tree.totals(tree.root)}")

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


def as_json(file: str, document: Document, max_bytes: int | None) -> dict[str, Any]:
    tree = Tree(document.content, max_bytes)
    tensors, values = [], []
    dtypes: Counter[str] = Counter()
    for path, leaf in tree.leaves():
        if isinstance(leaf, Tensor) and leaf.defined:
            dtypes[dtype_text(leaf)] += leaf.numel()
            tensors.append(
                {
                    "name": dotted(path),
                    "dtype": dtype_text(leaf),
                    "shape": list(leaf.shape),
                    "elements": leaf.numel(),
                    "bytes": leaf.nbytes,
                }
            )
        else:
            values.append(
                {"name": dotted(path), "type": type_name(leaf), "value": _json_value(leaf)}
            )
    totals = tree.totals(tree.root)
    return {
        "file": file,
        "format": document.format,
        "metadata": {key_text(k): _json_value(v) for k, v in document.metadata.items()},
        "tensors": tensors,
        "values": values,
        "totals": {
            "tensors": len(tensors),
            "elements": totals.elements,
            "bytes": totals.nbytes,
            "elements_by_dtype": dict(dtypes),
        },
    }
