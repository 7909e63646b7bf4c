"""``statekit diff``: compares two checkpoints by dotted name, whatever their formats."""

import argparse
from collections.abc import Callable, Iterator

from statekit._cli.common import described, progress_bar, read, unpacker, working
from statekit._cli.names import with_state_dicts
from statekit._display.summary import counted
from statekit._native import _Node
from statekit._text import printable

# The name, the leaf on each side that has one, and how far they differ.
Difference = tuple[str, _Node | None, _Node | None, str]


def _line(name: str, before: _Node | None, after: _Node | None, summary: str) -> str:
    if summary and before and before.kind() != "tensor" and not before.packed_type():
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


def _named_alike(side: _Node, other: _Node) -> _Node:
    """``side``, with state dicts for its whole modules if ``other`` has those names."""
    flat = with_state_dicts(side)[0]
    if flat is side:
        return side
    theirs = {name for name, _ in other.leaves()}
    as_whole, as_flat = (sum(name in theirs for name, _ in each.leaves()) for each in (side, flat))
    return flat if as_flat >= as_whole and with_state_dicts(other)[0] is other else side


def _by_numbers(
    found: list[Difference], args: argparse.Namespace, advance: Callable[[int, int], None]
) -> Iterator[Difference]:
    """Compares a quantized tensor as one of another dtype."""
    unpack_old, unpack_new = unpacker(args.old, args), unpacker(args.new, args)
    for name, before, after, summary in found:
        if before and after and (before.packed_type() or after.packed_type()):
            old, new = unpack_old(name, before), unpack_new(name, after)
            if old and new and old.kind() == new.kind():
                gaps = old.diff(new, args.atol, args.rtol, advance)
                if not gaps and (args.atol or args.rtol):
                    continue
                summary = gaps[0][-1] if gaps else "the numbers are the same"
        yield name, before, after, summary


def diff(args: argparse.Namespace) -> int:
    files = args.old, args.new
    trees = []
    for file in files:
        trees.append(read(file, args).content)
        with working("Listing", file):
            trees[-1].require_listable()
    sides = []
    for file, tree, other in zip(files, trees, reversed(trees), strict=True):
        with working("Listing", file):
            sides.append(_named_alike(tree, other))
    with progress_bar() as bar:
        task = bar.add_task("Comparing", total=None)

        def advance(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)

        found = sides[0].diff(sides[1], args.atol, args.rtol, advance)
        found = list(_by_numbers(found, args, advance))
    for difference in found:
        print(printable(_line(*difference)))
    print(counted(len(found), "difference") if found else "no differences")
    return 1 if found else 0
