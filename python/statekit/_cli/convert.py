"""``statekit convert``: rewrites a checkpoint, and says all that this changes or leaves out."""

import argparse
import difflib
import json
import os
import pathlib
import warnings
from collections.abc import Iterable
from typing import Any

import statekit
from statekit._cli.common import Checkpoint, Totals, read, totals, warn, working
from statekit._display.summary import counted
from statekit._native import _default_budget, _format_of_name, _formats
from statekit._text import brief, printable

# The attribute in which a state dict has its modules' versions.
VERSIONS = "_metadata"


def _has_torch_shards(index: str) -> bool:
    try:
        shards = json.loads(pathlib.Path(index).read_bytes())["weight_map"].values()
        return any(_format_of_name(os.fsencode(shard)) == "torch" for shard in set(shards))
    except (OSError, ValueError, RecursionError) as error:
        raise statekit.DecodeError(f"{index}: cannot read it again: {error}") from None


def _metadata(
    document: Checkpoint, target: str | None, args: argparse.Namespace
) -> tuple[dict[str, str], list[Any]]:
    """What to write, and the keys of what is left out."""
    content, given, source = document
    if source == "sharded":
        given.pop("total_size", None)  # It describes the shards.
    noted = content.attribute_names()
    kept: dict[str, str] = {}
    if target and _formats[target].takes_metadata:
        is_torchs = source == "torch" or VERSIONS in noted
        if is_torchs or (source == "sharded" and _has_torch_shards(args.source)):
            kept["format"] = "pt"  # transformers asks for it.
        kept |= {k: v for k, v in given.items() if isinstance(k, str) and isinstance(v, str)}
    kept |= dict(args.metadata)

    def is_lost(key: Any) -> bool:
        if _formats[source].is_pickled and str(key).rpartition(".")[2] in noted:
            return False  # A dict's attribute is in the content too, and the save answers for it.
        return key not in kept and (target, key, given[key]) != ("torch", "format", "pt")

    return kept, list(filter(is_lost, given))


def _lines(warning: Warning | str) -> list[str]:
    """One for each change, with the paths that it happens to."""
    return [line.strip() for line in str(warning).split("\n")[1:]]


def _refusal(losses: Iterable[str], args: argparse.Namespace) -> statekit.Error:
    for loss in losses:
        warn(loss)
    return statekit.EncodeError(f"{args.target}: not written, as --strict allows no loss")


def _write(
    content: object, counts: Totals, metadata: dict[str, str], args: argparse.Namespace
) -> list[str]:
    """Returns the save's losses."""
    # The default for saving is meant for a program's own state, and this is a file's.
    max_bytes = args.max_bytes or _default_budget(os.stat(args.source).st_size)
    try:
        with working("Writing", args.target), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore")
            warnings.simplefilter("error" if args.strict else "always", statekit.LossWarning)
            statekit.save(
                args.target,
                content,
                limits=statekit.Limits(max_depth=args.max_depth, max_bytes=max_bytes),
                metadata=metadata,
                max_shard_size=args.max_shard_size,
            )
    except statekit.LossWarning as warning:
        raise _refusal(_lines(warning), args) from None
    except statekit.EncodeError as error:
        if error.path and 0 < counts.tensors < counts.leaves:
            raise statekit.EncodeError(f"{error}; or pass --tensors-only") from error
        raise
    return [line for each in caught for line in _lines(each.message)]


def _unknown_suffix(target: str) -> str:
    note = f"wrote statekit's own format, as the suffix of {target} names no other"
    suffixes = [suffix for format in _formats.values() for suffix in format.suffixes]
    close = difflib.get_close_matches(pathlib.Path(target.lower()).suffix, suffixes, 1, 0.85)
    return f"{note}; did you mean {close[0]}?" if close else note


def convert(args: argparse.Namespace) -> int:
    document = read(args.source, args)
    node, target = document.content, _format_of_name(os.fsencode(args.target))
    notes = [_unknown_suffix(args.target)] if target is None else []
    losses = []
    with working("Selecting from", args.source):
        if args.select is not None:
            node = node.select(os.fsencode(args.select))
        if args.tensors_only and node.kind() != "tensor":
            node, left_out = node.only_tensors()
            if left_out:
                losses.append(f"left out {counted(len(left_out), 'value')}: {brief(left_out)}")
        content = node.object()
        if node.kind() == "tensor" and target and _formats[target].needs_named_tensors:
            name = args.select or printable(pathlib.Path(args.source).stem)
            content = {name: content}
            notes.append(f"named the tensor {name!r}")
        metadata, lost = _metadata(document, target, args)
    if lost:
        losses.append(f"left out the metadata {brief(lost)}")
    if losses and args.strict:
        raise _refusal(losses, args)
    for line in (*notes, *losses, *_write(content, totals(node), metadata, args)):
        warn(line)
    print(printable(f"{args.target}: {totals(node)}"))
    return 0
