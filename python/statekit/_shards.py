"""An index over shards that several workers have saved."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from statekit import _native
from statekit._channels import target
from statekit._display.summary import Tree
from statekit._errors import ConversionError, EncodeError
from statekit._io import Limits, checked_metadata, load_plain

_PathLike = str | os.PathLike[str]
_SHARD_FORMATS = ("statekit", "safetensors", "torch")


def _name_in_index(shard: Path, index: Path) -> str:
    # The shard itself may be a link, as in a model hub's cache.
    location, folder = shard.parent.resolve() / shard.name, index.parent.resolve()
    if not location.is_relative_to(folder):
        raise EncodeError(f"{index}: expected a shard inside the index's folder, found {shard}")
    if location.resolve() == index.resolve():
        raise EncodeError(f"{index}: expected an index beside its shards, found it among them")
    return location.relative_to(folder).as_posix()


def _content_of(shard: Path) -> dict[str, object]:
    """It is mapped and not verified, so the tensors' bytes stay unread."""
    content, _, format_name = load_plain(shard, False, True, Limits())
    if format_name not in _SHARD_FORMATS:
        raise EncodeError(
            f"{shard}: expected a statekit, safetensors or torch file as a shard, "
            f"found the format {format_name!r}"
        )
    if not isinstance(content, dict) or not all(type(key) is str for key in content):
        found = "other keys" if isinstance(content, dict) else type(content).__name__
        raise EncodeError(f"{shard}: expected a dict with str keys in a shard, found {found}")
    return content


def save_index(
    path: _PathLike,
    shards: Iterable[_PathLike],
    durable: bool = True,
    *,
    metadata: Mapping[str, Any] | None = None,
) -> None:
    """Writes an index through which `load` gives the entries of all ``shards`` as one dict.

    Each shard is a ``.sk``, safetensors or torch file in the index's folder or below it, and holds
    a dict with str keys. A key that two shards have is an error. The index appears at once or not
    at all, so give each checkpoint a new folder and write the index last: one that has it is whole.
    ``metadata`` goes in the index, as with `save`.
    """
    index = Path(path)
    if not index.name.endswith(".index.json"):
        raise EncodeError(f"expected an index's name to end in .index.json, found {index}")
    if isinstance(shards, str | bytes | os.PathLike):
        raise ConversionError(f"expected a list of shards, found the one path {shards!r}")
    metadata = checked_metadata(metadata)
    owners: dict[str, str] = {}
    total_size = 0
    for shard in map(Path, shards):
        name, content = _name_in_index(shard, index), _content_of(shard)
        if repeated := owners.keys() & content.keys():
            key = min(repeated)
            raise EncodeError(
                f"{index}: expected {key!r} in one shard, found it in {owners[key]} and {name}; "
                "have one worker save what all have, and give the parts of a tensor distinct names"
            )
        owners.update(dict.fromkeys(content, name))
        total_size += Tree(content).totals(content).nbytes
    if not owners:
        raise EncodeError(f"{index}: expected shards that hold something, found none")
    weight_map = [
        (key.encode(errors="surrogatepass"), os.fsencode(name)) for key, name in owners.items()
    ]
    _native._replace_index(target(index, None), weight_map, metadata, total_size, durable)
