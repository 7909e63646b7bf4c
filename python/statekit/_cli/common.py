"""What the commands share: reading a file, showing progress, and warning."""

import argparse
import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

import statekit
from statekit._channels import source
from statekit._cli.urls import Url
from statekit._display.summary import counted, describe, size_text
from statekit._hints import on_command_line
from statekit._native import _Node, _open_tree
from statekit._remote.mirrors import naming_urls, with_urls
from statekit._text import printable


class Checkpoint(NamedTuple):
    content: _Node
    metadata: dict[Any, Any]
    format: str
    path: bytes
    """Of the file, which may be in the folder that was named."""
    had_checksums: bool
    """Whether any were checked already."""


class Totals(NamedTuple):
    leaves: int
    tensors: int
    elements: int
    nbytes: int

    def __str__(self) -> str:
        parts = counted(self.tensors, "tensor"), counted(self.elements, "element")
        return ", ".join((*parts, size_text(self.nbytes)))


def totals(node: _Node) -> Totals:
    return Totals(*node.totals())


def described(leaf: _Node) -> str:
    if kind := leaf.packed_type():
        return f"{kind} {list(leaf.object()['shape'])}"
    return describe(leaf.object())


def warn(message: object) -> None:
    print(f"statekit: {printable(on_command_line(with_urls(str(message))))}", file=sys.stderr)


def progress_bar() -> Progress:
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
def working(verb: str, file: str, source: str | None = None) -> Iterator[None]:
    """Shows that work goes on, and turns any fault that the file can cause into an Error.

    ``source`` is another file, whose tensors are read meanwhile.
    """
    try:
        with progress_bar() as progress, naming_urls():
            progress.add_task(printable(f"{verb} {file}"), total=None)
            yield
    except statekit.Error as error:
        if isinstance(error, OSError) or file in str(error) or (source and source in str(error)):
            raise
        raise statekit.Error(f"{file}: {error}") from error
    except (MemoryError, RecursionError) as error:
        cause = "out of memory" if isinstance(error, MemoryError) else "nests too deeply"
        raise statekit.Error(f"{file}: {cause}") from error


def read(
    file: str, args: argparse.Namespace, verify: bool = True, dtype: object = None
) -> Checkpoint:
    """Reads the structure. Each tensor is read, and verified, only when its elements are needed."""
    with working("Reading", file):
        limits = statekit.Limits(max_depth=args.max_depth, max_bytes=args.max_bytes)
        keywords = {"verify_tensors": verify, "limits": limits, "dtype": dtype}
        path = file.mirrored() if isinstance(file, Url) else file
        document = Checkpoint(*_open_tree(source(path, None), keywords))
    if isinstance(unread := document.metadata.get("unread_bytes"), int):
        warn(f"{file}: read only its first object, and not the {counted(unread, 'byte')} after it")
    return document


def unpacker(file: str, args: argparse.Namespace) -> Callable[[str, _Node], _Node | None]:
    """Makes a tensor of a quantized leaf of the file, given its name: None if it has an unknown
    type. Any other leaf stays as it is.
    """

    @functools.cache
    def converted() -> dict[str, _Node]:
        return dict(read(file, args, dtype="float32").content.leaves())

    def unpack(name: str, leaf: _Node) -> _Node | None:
        if not leaf.packed_type():
            return leaf
        with contextlib.suppress(statekit.DecodeError):
            if (floats := converted().get(name)) and floats.kind() == "tensor":
                floats.verify()  # An unknown type fails at the first block.
                return floats
        return None

    return unpack
