"""``statekit diff``: compares two checkpoints by dotted name, whatever their formats."""

import argparse

from statekit._cli.common import described, progress_bar, read, working
from statekit._display.summary import counted
from statekit._native import _formats, _Node
from statekit._text import printable


def _line(name: str, before: _Node | None, after: _Node | None, summary: str) -> str:
    if summary and before and before.kind() != "tensor":
        return f"~ {name}: {summary}"
    old, new = (described(side) if side else "" for side in (before, after))
    if summary:
        return f"~ {name}: {summary}" if old == new else f"~ {name}: {old} -> {new}; {summary}"
    if before is None or after is None:
        return f"{'-' if before else '+'} {name}: {old}{new}"
    return (
        f"~ {name}: {old} differs in a part not shown"
        if old == new
        else f"~ {name}: {old} -> {new}"
    )


def diff(args: argparse.Namespace) -> int:
    files = args.old, args.new
    documents = [read(file, args) for file in files]
    # In such a format, convert has given a whole module the keys of its state dict.
    is_flat = any(_formats[each.format].needs_named_tensors for each in documents)
    sides = []
    for file, document in zip(files, documents, strict=True):
        with working("Listing", file):
            sides.append(document.content.with_state_dicts()[0] if is_flat else document.content)
            sides[-1].require_listable()
    with progress_bar() as bar:
        task = bar.add_task("Comparing", total=None)

        def advance(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)

        found = sides[0].diff(sides[1], args.atol, args.rtol, advance)
    for difference in found:
        print(printable(_line(*difference)))
    print(counted(len(found), "difference") if found else "no differences")
    return 1 if found else 0
