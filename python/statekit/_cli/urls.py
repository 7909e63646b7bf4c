"""The arguments that are URLs."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import pathlib
from typing import Any

from statekit._remote import Location, resolved
from statekit._remote.mirrors import Mirror

_FILE_ARGUMENTS = "file", "source", "target", "old", "new"


class Url(str):
    """Its text has no credentials, so a command may print it as it prints a path."""

    location: Location
    _mirror: Mirror | None = None

    @classmethod
    def of(cls, location: Location) -> Url:
        url = cls(location)
        url.location = location
        return url

    def mirrored(self) -> str:
        """The path to read. Until `close`, it stands for the same version."""
        self._mirror = self._mirror or Mirror.of(self.location)
        return self._mirror.path

    def close(self) -> None:
        if self._mirror:
            self._mirror.close()
        self._mirror = None


def storage_option(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:  # The text may be a secret.
        raise argparse.ArgumentTypeError("expected KEY=VALUE, found no =")
    with contextlib.suppress(ValueError):
        return key, json.loads(value)
    return key, value


def find_urls(args: argparse.Namespace) -> None:
    """Puts a `Url` in the place of each argument that is one."""

    def found(file: str) -> str:
        place: str | Location = resolved(file, dict(args.storage_option) or None)
        return Url.of(place) if isinstance(place, Location) else place

    for name in vars(args).keys() & _FILE_ARGUMENTS:
        setattr(args, name, found(getattr(args, name)))
    if "files" in args:
        args.files = list(map(found, args.files))


def inside(folder: str, name: str) -> str:
    if isinstance(folder, Url):
        return Url.of(folder.location / name)
    return str(pathlib.Path(folder, name))


def name_of(file: str) -> str:
    """A text that ends in the file's name."""
    return file.location.name if isinstance(file, Url) else file


def exists(file: str) -> bool:
    return file.location.exists() if isinstance(file, Url) else os.path.exists(file)


def is_folder(file: str) -> bool:
    if isinstance(file, Url):
        return file.location.is_folder()
    return file.endswith(os.sep) or os.path.isdir(file)


def to_save(file: str) -> str | Location:
    return file.location if isinstance(file, Url) else file
