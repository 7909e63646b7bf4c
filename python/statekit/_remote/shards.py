"""Replaces a remote index and its shards as one.

Each save gives its shards names that no other has, and the index goes last. So the index always
stands for a whole checkpoint, and no reader can mix the shards of two.
"""

from __future__ import annotations

import contextlib
import json
import os
import pathlib
import re
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator

from statekit._errors import EncodeError, Error
from statekit._remote.locations import Location
from statekit._remote.mirrors import Mirror, naming_urls
from statekit._remote.temporaries import abandoned, local_folder, temporary_in
from statekit._remote.uploads import put, replacing, require_writable

_SUFFIX = ".safetensors"
_BLOCK_SIZE = 4 << 20


@contextlib.contextmanager
def staged(index: Location, progress: Callable[[int, int], object] | None) -> Iterator[str]:
    """A local path to save shards to, which are uploaded if the block raises nothing."""
    require_writable(index)
    with contextlib.ExitStack() as stack:
        path = pathlib.Path(local_folder("shards", index), index.name)
        stack.callback(shutil.rmtree, path.parent, ignore_errors=True)
        try:
            yield str(path)
        except Error as error:
            if not isinstance(error, OSError):  # That is about the local disk.
                error.args = (str(error).replace(str(path), str(index)),)
            raise
        _publish(path, index, progress or (lambda done, total: None))


def _publish(local: pathlib.Path, index: Location, progress: Callable[[int, int], object]) -> None:
    content = json.loads(local.read_bytes())
    kind = f"{zlib.crc32(os.fsencode(index.name)):08x}.shards"
    claim, mark = temporary_in(index.parent, kind)
    names = {
        name: f"{name.removesuffix(_SUFFIX)}.{mark}{_SUFFIX}"
        for name in content["weight_map"].values()
    }
    content["weight_map"] = {key: names[name] for key, name in content["weight_map"].items()}
    with contextlib.suppress(OSError):  # The right to write need not include that to list.
        for old_claim, old_mark in abandoned(index.parent, kind):
            marked = (name for name in index.parent.entries() if f".{old_mark}." in name)
            _settle(index, old_claim, marked)
    old_names: set[str] = set()
    put(claim, b"")  # By this a later save finds the shards of a process that was killed.
    try:
        done, total = 0, sum(local.with_name(name).stat().st_size for name in names)
        for name, marked_name in names.items():
            with (
                replacing(index.parent / marked_name) as upload,
                local.with_name(name).open("rb") as file,
            ):
                while block := file.read(_BLOCK_SIZE):
                    progress(done, total)
                    upload.write(block)
                    done += len(block)
        progress(total, total)
        with contextlib.suppress(PermissionError):
            old_names = _listed_by(index)
        put(index, json.dumps(content, indent=2).encode() + b"\n")
    finally:
        with contextlib.suppress(OSError):
            _settle(index, claim, {*names.values(), *old_names})


def _settle(index: Location, claim: Location, names: Iterable[str]) -> None:
    """Removes the shards that the index does not list: one that seemed to fail may have landed."""
    stem = index.name.removesuffix(".json").removesuffix(".index").removesuffix(_SUFFIX)
    # Only those that are named after it are its to remove.
    own = re.compile(re.escape(stem) + r"-\d+-of-\d+(\.\d+)?" + re.escape(_SUFFIX))
    for name in set(filter(own.fullmatch, names)) - _listed_by(index):
        (index.parent / name).remove()
    claim.remove()


def _listed_by(index: Location) -> set[str]:
    try:
        return set(map(os.path.normpath, json.loads(index.read())["weight_map"].values()))
    except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return set()


@contextlib.contextmanager
def mirrored(index: object, shards: list[object]) -> Iterator[tuple[str, list[str]]]:
    """Local paths for an index and its remote shards. The index is uploaded afterwards."""
    if not isinstance(index, Location):
        raise EncodeError(f"{index}: expected shards inside the index's folder, found a URL")
    require_writable(index)
    folder = index.parent
    with contextlib.closing(Mirror(folder)) as mirror, naming_urls():
        paths = []
        for shard in shards:
            if not (name := isinstance(shard, Location) and shard.path_from(folder)):
                raise EncodeError(f"{index}: expected a shard inside {folder}, found {shard}")
            mirror.place(name)
            paths.append(mirror.path_of(name))
        yield mirror.path_of(index.name), paths
        put(index, mirror.path_of(index.name))
