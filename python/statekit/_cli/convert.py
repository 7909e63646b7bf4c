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
from statekit._cli.names import filtered, renamed, with_state_dicts, without_ties
from statekit._cli.urls import Url, exists, inside, is_folder, name_of, to_save
from statekit._display.summary import counted, dtype_text
from statekit._errors import io_error
from statekit._native import _default_budget, _format_of_name, _formats, _Node
from statekit._remote.mirrors import content_of
from statekit._text import brief, printable

# The attribute in which a state dict has its modules' versions.
VERSIONS = "_metadata"

# The names under which diffusers and PEFT look for weights, where transformers has "model".
OTHER_STEMS = "diffusion_pytorch_model", "adapter_model"


def _has_torch_shards(index: str) -> bool:
    try:
        shards = json.loads(content_of(os.fsencode(index)))["weight_map"].values()
        return any(_format_of_name(os.fsencode(shard)) == "torch" for shard in set(shards))
    except (OSError, ValueError, RecursionError) as error:
        raise statekit.DecodeError(f"{index}: cannot read it again: {error}") from None


def _metadata(
    document: Checkpoint, target: str | None, args: argparse.Namespace
) -> tuple[dict[str, str], list[Any]]:
    """What to write, and the keys of what is left out."""
    content, given, source = document.content, dict(document.metadata), document.format
    if source == "sharded":
        for total in "total_size", "total_parameters":
            given.pop(total, None)  # It describes the shards.
    noted = content.attribute_names()
    kept: dict[str, str] = {}
    if target and _formats[target].takes_metadata:
        is_torchs = source == "torch" or VERSIONS in noted
        if is_torchs or (source == "sharded" and _has_torch_shards(os.fsdecode(document.path))):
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
    content: object,
    counts: Totals,
    metadata: dict[str, str],
    source: bytes,
    args: argparse.Namespace,
) -> list[str]:
    """Returns the save's losses."""
    # The default for saving is meant for a program's own state, and this is a file's.
    max_bytes = args.max_bytes or _default_budget(os.stat(source).st_size)
    try:
        with (
            working("Writing", args.target, args.source),
            warnings.catch_warnings(record=True) as caught,
        ):
            warnings.simplefilter("ignore")
            warnings.simplefilter("error" if args.strict else "always", statekit.LossWarning)
            statekit.save(
                to_save(args.target),
                content,
                limits=statekit.Limits(max_depth=args.max_depth, max_bytes=max_bytes),
                metadata=metadata,
                max_shard_size=args.max_shard_size,
                format=args.format,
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


def _selected(node: _Node, name: str) -> _Node:
    try:
        return node.select(os.fsencode(name))
    except statekit.NotFoundError:
        flat, modules = node.with_state_dicts()
        if not modules:
            raise
        return flat.select(os.fsencode(name))


def _reshaped(
    node: _Node, target: str | None, args: argparse.Namespace
) -> tuple[_Node, list[str], list[str]]:
    """What is to be written, with the notes and the losses."""
    notes: list[str] = []
    losses: list[str] = []
    needs_names = bool(target and _formats[target].needs_named_tensors)
    is_pickled = bool(target and _formats[target].is_pickled)  # No class is written to it.
    if args.select is not None:
        node = _selected(node, args.select)
    goes_by_names = args.include or args.exclude or args.rename or args.drop_tied
    if needs_names or is_pickled or goes_by_names or args.tensors_only:
        node, notes, losses = with_state_dicts(node)
    node, unmatched = filtered(node, args.include, args.exclude)
    notes += unmatched
    if args.tensors_only and node.kind() != "tensor":
        node, left_out = node.only_tensors()
        if left_out:
            losses.append(f"left out {counted(len(left_out), 'value')}: {brief(left_out)}")
    if args.drop_tied:
        node, dropped = without_ties(node)
        notes += dropped
    if args.rename:
        node, unmatched = renamed(node, args.rename)
        notes += unmatched
    if needs_names and (packed := sum(bool(leaf.packed_type()) for _, leaf in node.leaves())):
        losses.append(f"kept {counted(packed, 'quantized tensor')} as bytes; --dtype converts them")
    return node, notes, losses


def _overflows(node: _Node, target: str | None, args: argparse.Namespace) -> list[str]:
    """A loss, if ``node`` has elements that are finite only in the source.

    Looking takes a pass of its own, so it is done only for the dtypes that weights can exceed.
    """

    def not_finite(leaf: _Node | None) -> int:
        return sum(leaf.count_not_finite()) if leaf and leaf.kind() == "tensor" else 0

    if args.dtype is None or not args.dtype.name.startswith(("Float16", "Float8")):
        return []
    found = {name: count for name, leaf in node.leaves() if (count := not_finite(leaf))}
    if not found:
        return []
    stored = dict(_reshaped(read(args.source, args).content, target, args)[0].leaves())
    names = [name for name, count in found.items() if count > not_finite(stored.get(name))]
    loss = f"elements of {counted(len(names), 'tensor')} are past the range of {args.dtype.name}"
    return [f"{loss}, and become infinite or NaN: {brief(names)}"] if names else []


def _into_folder(source: bytes, args: argparse.Namespace) -> str | None:
    """The target, if that is a folder. The file of weights in it then takes its place."""
    if not is_folder(args.target):
        return None
    folder = args.target if isinstance(args.target, Url) else str(pathlib.Path(args.target))
    stem = os.fsdecode(os.path.basename(source)).partition(".")[0]
    stem = stem if stem in OTHER_STEMS else "model"
    names = {"safetensors": f"{stem}.safetensors", "sharded": f"{stem}.safetensors.index.json"}
    args.format = args.format or ("safetensors" if args.max_shard_size is None else "sharded")
    if args.format not in names:
        raise statekit.EncodeError(f"{folder}: a folder is written as safetensors; name a file")
    args.target = inside(folder, names.pop(args.format))
    if exists(other := inside(folder, names.popitem()[1])):
        raise statekit.EncodeError(
            f"{other}: it would be read in the new weights' place; remove it"
        )
    return folder


def _make_folder(folder: str) -> None:
    if isinstance(folder, Url):
        return folder.location.make_folder()
    try:
        pathlib.Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise io_error(error.errno, f"{folder}: cannot create: {error.strerror}") from None


def _config_for(config: dict[str, Any], dtype: statekit.DType | None) -> dict[str, Any]:
    """transformers loads weights in the dtype that the config names."""
    if dtype is None:
        return config
    return config | {key: dtype_text(dtype) for key in ("dtype", "torch_dtype") if key in config}


def convert(args: argparse.Namespace) -> int:
    document = read(args.source, args, dtype=args.dtype)
    folder = _into_folder(document.path, args)
    config = document.metadata.get("config") if folder else None
    if isinstance(config, dict):
        del document.metadata["config"]
    target = args.format or _format_of_name(os.fsencode(name_of(args.target)))
    needs_names = bool(target and _formats[target].needs_named_tensors)
    with working("Selecting from", args.source):
        node, notes, losses = _reshaped(document.content, target, args)
        losses += _overflows(node, target, args)
        content = node.object()
        if node.kind() == "tensor" and needs_names:
            name = args.select or printable(pathlib.Path(name_of(args.source)).stem)
            content = {name: content}
            notes.append(f"named the tensor {name!r}")
        metadata, lost = _metadata(document, target, args)
    if target is None:
        notes.insert(0, _unknown_suffix(args.target))
    if lost:
        losses.append(f"left out the metadata {brief(lost)}")
    if losses and args.strict:
        raise _refusal(losses, args)
    if folder:
        _make_folder(folder)
    losses += _write(content, totals(node), metadata, document.path, args)
    if folder and isinstance(config, dict):
        statekit.save(to_save(inside(folder, "config.json")), _config_for(config, args.dtype))
    for line in (*notes, *losses):
        warn(line)
    print(printable(f"{args.target}: {totals(node)}"))
    return 0
