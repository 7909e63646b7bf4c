"""``statekit verify``: checks each file's structure, its checksums, and if asked its numbers."""

import argparse
from collections.abc import Callable

import statekit
from statekit._cli.common import read, totals, unpacker, warn, working
from statekit._cli.urls import Url
from statekit._display.summary import counted
from statekit._native import _formats, _Node
from statekit._text import printable


def _not_finite(content: _Node, unpack: Callable[[str, _Node], _Node | None]) -> list[str]:
    """A line for each tensor that has a NaN or an infinity."""
    lines = []
    for name, leaf in content.leaves():
        if leaf.kind() != "tensor" and not leaf.packed_type():
            continue
        if (floats := unpack(name, leaf)) is None:
            lines.append(f"{name}: cannot look into the {leaf.packed_type()} elements")
        elif any(found := floats.count_not_finite()):
            nans, infinite = found
            parts = [counted(nans, "NaN")] if nans else []
            parts += [counted(infinite, "infinite element")] if infinite else []
            lines.append(f"{name or '(root)'}: {' and '.join(parts)}")
    return lines


def _is_sound(file: str, args: argparse.Namespace) -> bool:
    document = read(file, args)
    content = document.content
    with working("Reading", file):
        has_checksums = content.verify() or document.had_checksums
        content.object()  # Python refuses some state that C++ takes: keys 1 and True.
        faults = _not_finite(content, unpacker(file, args)) if args.finite else []
    for fault in faults:
        warn(f"{file}: {fault}")
    if faults or isinstance(document.metadata.get("unread_bytes"), int):  # `read` has said so.
        return False
    checked = "checksums match" if has_checksums else _formats[document.format].checks
    if checked.startswith("any "):  # The format leaves it to the file.
        checked = "it has no checksums"
    checked += "; all are finite" if args.finite else ""
    tensors = counted(totals(content).tensors, "tensor")
    print(printable(f"{file}: ok ({document.format}, {tensors}; {checked})"))
    return True


def verify(args: argparse.Namespace) -> int:
    status = 0
    for file in args.files:
        try:
            status |= not _is_sound(file, args)
        except statekit.Error as error:
            warn(error)
            status = 1
        if isinstance(file, Url):
            file.close()  # It may have been downloaded.
    return status
