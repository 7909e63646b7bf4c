"""The ``statekit`` command."""

import argparse
import contextlib
import io
import json
import os
import re
import resource
import shlex
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from rich.console import Console

import statekit
from statekit._cli.common import read, warn, working
from statekit._cli.convert import convert
from statekit._cli.diff import diff
from statekit._cli.inspect import as_json, show_tree
from statekit._cli.names import filtered
from statekit._cli.urls import find_urls, storage_option
from statekit._cli.verify import verify
from statekit._native import _formats
from statekit._remote.redaction import scrubbed, without_secret_options
from statekit._text import printable

MOST_EXTRA_CALLS = 8000


def _inspect(args: argparse.Namespace) -> int:
    document = read(args.file, args, verify=False)
    with working("Listing", args.file):
        content, notes = filtered(document.content, args.include, args.exclude)
        document = document._replace(content=content)
        listing = as_json(args.file, document) if args.json else None
    for note in notes:
        warn(note)
    if args.json:
        print(json.dumps(listing, indent=2))
    else:
        show_tree(args.file, document, Console(), args.depth, args.fold)
    return 0


def _dtype(text: str) -> statekit.DType:
    with contextlib.suppress(statekit.Error):
        dtype = statekit.Tensor([], text).dtype
        if "Float" in dtype.name:
            return dtype
    raise argparse.ArgumentTypeError(f"expected a dtype of floats, such as bf16, found {text!r}")


def _levels(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"expected a number of 1 or more, found {text!r}")
    return int(text)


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


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized"):  # Such as those after a mistyped --storage-option.
            message = without_secret_options(message)
        super().error(scrubbed(message, []))  # It repeats arguments, which may be URLs.


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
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
        text = "let a file that you trust expand to this size"
        added.add_argument("--max-bytes", type=_size, metavar="SIZE", help=text)
        text = "let it nest this deeply"
        depth = statekit.Limits().max_depth
        added.add_argument("--max-depth", type=int, default=depth, metavar="LEVELS", help=text)
        text = "pass this to fsspec for each URL; the value may be JSON"
        many: dict[str, Any] = {"action": "append", "default": [], "metavar": "KEY=VALUE"}
        added.add_argument("--storage-option", type=storage_option, help=text, **many)
        return added.add_argument

    def patterns(add: Any, *aliases: str) -> None:
        many = {"action": "append", "default": [], "metavar": "PATTERN"}
        text = "keep only the names that match, such as '*.weight', and all below them"
        add("--include", *aliases, help=text, **many)
        add("--exclude", help="leave out the names that match, and all below them", **many)

    add = command(_inspect, "show names, dtypes, shapes, sizes and totals")
    add("file", help="or a model's folder or a URL, as in every command")
    add("--depth", type=_levels, metavar="LEVELS", help="sum up what has more parts in its name")
    patterns(add, "--filter")
    add("--no-fold", dest="fold", action="store_false", help="list each of the repeated layers")
    add("--json", action="store_true", help="list everything as JSON")

    add = command(verify, "check each file's structure, and its checksums if it has any")
    add("files", nargs="+", metavar="file")
    add("--finite", action="store_true", help="also find tensors that have a NaN or an infinity")

    add = command(convert, "rewrite a checkpoint in the format of the target's suffix")
    add("source")
    add("target", help="such as m.sk, m.safetensors, m.safetensors.index.json or a folder/")
    writable = [name for name, format in _formats.items() if not format.is_read_only]
    add("--format", choices=writable, help="write this format, whatever the suffix")
    add("--dtype", type=_dtype, help="convert floats and quantized tensors to this, such as bf16")
    add("--select", metavar="NAME", help="keep only the part with this dotted name")
    patterns(add)
    text = "replace these parts of each name; ^ stands for its start"
    add("--rename", type=_pair, action="append", default=[], metavar="OLD=NEW", help=text)
    add("--drop-tied", action="store_true", help="keep only the first name of a tied tensor")
    add("--tensors-only", action="store_true", help="keep only tensors, under dotted names")
    add("--strict", action="store_true", help="write nothing if anything is changed or left out")
    add("--max-shard-size", type=_size, metavar="SIZE", help="for an index; 5GB by default")
    text = "add safetensors metadata"
    add("--metadata", type=_pair, action="append", default=[], metavar="KEY=VALUE", help=text)

    add = command(diff, "compare two checkpoints of any formats by dotted name", trouble=2)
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


@contextlib.contextmanager
def _room_to_nest(levels: int) -> Iterator[None]:
    """Python recurses to compare what nests. Beyond a point, it would overflow the stack."""
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(usual + min(max(3 * levels, 0), MOST_EXTRA_CALLS))
    try:
        yield
    finally:
        sys.setrecursionlimit(usual)


def _allow_many_files() -> None:
    """Each shard of a checkpoint stays open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, hard), hard))


def main(argv: Sequence[str] | None = None) -> int:
    args = _parse(sys.argv[1:] if argv is None else argv)
    _allow_many_files()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        find_urls(args)
        with _room_to_nest(args.max_depth):
            status: int = args.run(args)
        sys.stdout.flush()
    except (statekit.Error, ImportError) as error:
        warn(error)
        status = args.trouble
    except OSError as error:
        # Python would try to flush once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return 141  # The reader has seen enough.
        warn(f"cannot write the output: {error.strerror}")
        status = args.trouble
    except (MemoryError, RecursionError) as error:
        warn("out of memory" if isinstance(error, MemoryError) else "the content nests too deeply")
        status = args.trouble
    except KeyboardInterrupt:
        status = 130
    return status
