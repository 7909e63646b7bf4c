"""The ``statekit`` command."""

import argparse
import contextlib
import difflib
import io
import json
import os
import pathlib
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

import statekit
from statekit._cli_diff import Named, Tolerance, differences
from statekit._cli_inspect import as_json, show_tree
from statekit._io import load_plain
from statekit._text import brief, printable
from statekit._tree import DEFAULT_BYTES, Tree, children, counted, dotted, key_text

# What `verify` has checked beyond the structure.
CHECKED = {
    "statekit": "checksums match",
    "npz": "checksums match",
    "torch": "any checksums match",
    "sharded": "any checksums match",
    "mindspore": "any checksum matches",
}

SAFETENSORS = (".safetensors", ".index.json")
# These give every tensor a name.
NAMING = (*SAFETENSORS, ".npz")
# These have no place for the type name of a record.
PLAIN = (*NAMING, ".pt", ".pth", ".bin", ".pkl", ".pickle", ".npy")


def _warn(message: object) -> None:
    print(f"statekit: {printable(message)}", file=sys.stderr)


def _progress() -> Progress:
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn()
    return Progress(
        *columns,
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    )


@contextlib.contextmanager
def _working(verb: str, file: str) -> Iterator[None]:
    """Shows that work goes on, and turns any fault that the file can cause into an Error."""
    try:
        with _progress() as progress:
            progress.add_task(printable(f"{verb} {file}"), total=None)
            yield
    except statekit.Error as error:
        if isinstance(error, OSError) or file in str(error):
            raise
        raise statekit.Error(f"{file}: {error}") from error
    except (MemoryError, RecursionError) as error:
        cause = "out of memory" if isinstance(error, MemoryError) else "nests too deeply"
        raise statekit.Error(f"{file}: {cause}") from error


def _read(file: str, args: argparse.Namespace, verify: bool = True) -> statekit.Document:
    # Mapping reads only the parts that are looked at.
    with _working("Reading", file):
        limits = statekit.Limits(max_depth=args.max_depth, max_bytes=args.max_bytes)
        document = load_plain(file, verify, None if verify else True, limits)
    if isinstance(unread := document.metadata.get("unread_bytes"), int):
        _warn(f"{file}: read only its first object, and not the {counted(unread, 'byte')} after it")
    return document


def _inspect(args: argparse.Namespace) -> int:
    document = _read(args.file, args, verify=False)
    if args.json:
        with _working("Listing", args.file):
            listing = as_json(args.file, document, args.max_bytes)
        print(json.dumps(listing, indent=2))
    else:
        show_tree(args.file, document, Console())
    return 0


def _verify(args: argparse.Namespace) -> int:
    status = 0
    for file in args.files:
        try:
            content, _, format_name = _read(file, args)
        except statekit.Error as error:
            _warn(error)
            status = 1
            continue
        checked = CHECKED.get(format_name, "the format has no checksums")
        tensors = counted(Tree(content).totals(content).tensors, "tensor")
        print(printable(f"{file}: ok ({format_name}, {tensors}; {checked})"))
    return status


def _select(node: Any, name: str) -> Any:
    """The part with this dotted name; among flat keys, all that start with it."""
    named = {key_text(key): child for key, child in children(node)}
    if name in named:
        return named[name]
    if below := {
        k.removeprefix(f"{name}."): v for k, v in named.items() if k.startswith(f"{name}.")
    }:
        return below
    for key, child in named.items():
        if name.startswith(f"{key}."):
            return _select(child, name.removeprefix(f"{key}."))
    close = difflib.get_close_matches(name, list(named), n=1)
    hint = f"did you mean {brief(close[0])}?" if close else f"the names are {brief(list(named))}"
    raise statekit.NotFoundError(f"nothing is named {name!r}; {hint}")


def _only_tensors(tree: Tree) -> tuple[dict[str, Any], list[str]]:
    tensors, others = {}, []
    for path, leaf in tree.leaves():
        if not isinstance(leaf, statekit.Tensor):
            others.append(dotted(path))
        elif dotted(path) in tensors:
            raise statekit.EncodeError(f"two tensors have the name {dotted(path)!r}")
        else:
            tensors[dotted(path)] = leaf
    return tensors, others


def _write(content: object, metadata: dict[str, str], args: argparse.Namespace) -> None:
    # The default for saving is meant for a program's own state, and this is a file's.
    max_bytes = args.max_bytes or DEFAULT_BYTES + 64 * pathlib.Path(args.source).stat().st_size
    try:
        with _working("Writing", args.target):
            statekit.save(
                args.target,
                content,
                limits=statekit.Limits(max_depth=args.max_depth, max_bytes=max_bytes),
                metadata=metadata,
                max_shard_size=args.max_shard_size,
            )
    except statekit.EncodeError as error:
        totals = Tree(content).totals(content)
        if error.path and 0 < totals.tensors < totals.leaves:
            raise statekit.EncodeError(f"{error}; or pass --tensors-only") from error
        raise


def _convert(args: argparse.Namespace) -> int:
    content, metadata, format_name = _read(args.source, args)
    target = args.target.lower()
    notes: list[str] = []
    with _working("Selecting from", args.source):
        if args.select is not None:
            content = _select(content, args.select)
        if isinstance(content, statekit.Tensor):
            if target.endswith(NAMING):
                name = args.select or printable(pathlib.Path(args.source).stem)
                content = {name: content}
                notes.append(f"named the tensor {name!r}")
        elif args.tensors_only:
            content, left_out = _only_tensors(Tree(content, args.max_bytes))
            if left_out:
                notes.append(f"left out {counted(len(left_out), 'value')}: {brief(left_out)}")
    if format_name == "sharded":
        metadata.pop("total_size", None)  # It describes the shards.
    kept = dict(args.metadata)
    if target.endswith(SAFETENSORS):
        kept = {
            k: v for k, v in metadata.items() if isinstance(k, str) and isinstance(v, str)
        } | kept
    _write(content, kept, args)
    if not target.endswith((*PLAIN, ".meta", ".sk")):
        note = f"wrote statekit's own format, as the suffix of {args.target} names no other"
        close = difflib.get_close_matches(pathlib.Path(target).suffix, PLAIN, n=1, cutoff=0.85)
        notes.append(f"{note}; did you mean {close[0]}?" if close else note)
    if target.endswith(PLAIN) and (types := Tree(content).record_types()):
        notes.append(f"wrote only the fields of records, and left out their types {brief(types)}")
    if lost := [key for key in metadata if key not in kept]:
        notes.append(f"left out the metadata {brief(lost)}")
    for note in notes:
        _warn(note)
    print(printable(f"{args.target}: {Tree(content).totals(content)}"))
    return 0


def _diff(args: argparse.Namespace) -> int:
    sides = []
    for file in args.old, args.new:
        content = _read(file, args).content
        with _working("Listing", file):
            sides.append(Named(Tree(content, args.max_bytes)))
    old, new = sides
    with _progress() as progress:
        found = differences(old, new, Tolerance(args.atol, args.rtol))
        tracked = progress.track(found, len(old.leaves), description="Comparing")
        lines = [line for line in tracked if line]
    for line in lines:
        print(printable(line))
    print(counted(len(lines), "difference") if lines else "no differences")
    return 1 if lines else 0


def _size(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([KMGT])(I?))?B?", text.upper())
    if not match:
        raise argparse.ArgumentTypeError(f"expected a size such as 500MB or 2GiB, found {text!r}")
    number, prefix, binary = match.groups()
    unit: int = (1024 if binary else 1000) ** " KMGT".index(prefix or " ")
    return int(min(float(number) * unit, 2**63))


def _tolerance(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < float("inf"):
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number of 0 or more, found {text!r}")


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, found {text!r}")
    return key, value


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="statekit",
        description="Look into, check, convert and compare checkpoints. Nothing in a file is run.",
        epilog="Exit status: 0 if all is well; 1 for a bad file or a difference; "
        "2 for wrong arguments, or a file that diff cannot read.",
    )
    parser.add_argument("--version", action="version", version=f"statekit {statekit.__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def command(run: Any, summary: str, trouble: int = 1) -> Any:
        added = commands.add_parser(run.__name__.lstrip("_"), help=summary, description=summary)
        added.set_defaults(run=run, trouble=trouble)
        text = "let a file that you trust expand to this size (limits.max_bytes)"
        added.add_argument("--max-bytes", type=_size, metavar="SIZE", help=text)
        text = "let it nest this deeply (limits.max_depth)"
        depth = statekit.Limits().max_depth
        added.add_argument("--max-depth", type=int, default=depth, metavar="LEVELS", help=text)
        return added.add_argument

    add = command(_inspect, "show names, dtypes, shapes, sizes and totals")
    add("file")
    add("--json", action="store_true", help="list everything as JSON")

    add = command(_verify, "check each file's structure, and its checksums if it has any")
    add("files", nargs="+", metavar="file")

    add = command(_convert, "rewrite a checkpoint in the format of the target's suffix")
    add("source")
    add("target", help="such as m.sk, m.safetensors or m.safetensors.index.json")
    add("--select", metavar="NAME", help="keep only the part with this dotted name")
    add("--tensors-only", action="store_true", help="keep only tensors, under dotted names")
    add("--max-shard-size", type=_size, metavar="SIZE", help="for an index; 5GB by default")
    text = "add safetensors metadata"
    add("--metadata", type=_pair, action="append", default=[], metavar="KEY=VALUE", help=text)

    add = command(_diff, "compare two checkpoints of any formats by dotted name", trouble=2)
    add("old")
    add("new")
    add("--atol", type=_tolerance, default=0.0, help="ignore absolute differences up to this")
    add("--rtol", type=_tolerance, default=0.0, help="ignore relative differences up to this")
    return parser


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _parser()
    if not argv:
        parser.exit(2, parser.format_help())
    if len(argv) == 1 and os.path.isfile(argv[0]):
        command = f"statekit inspect {shlex.quote(argv[0])}"
        parser.error(printable(f"expected a command, found a file; try: {command}"))
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    args = _parse(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = args.run(args)
        sys.stdout.flush()
    except statekit.Error as error:
        _warn(error)
        status = args.trouble
    except OSError as error:
        # Python would try to flush once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return 141  # The reader has seen enough.
        _warn(f"cannot write the output: {error.strerror}")
        status = args.trouble
    except MemoryError:
        _warn("out of memory")
        status = args.trouble
    except KeyboardInterrupt:
        status = 130
    return status
