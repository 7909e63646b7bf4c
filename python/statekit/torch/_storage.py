"""What the writer and the reader share: the folder, and the ways in which torch names it."""

from __future__ import annotations

import os
import threading
from typing import Any, TypeVar

from torch.futures import Future

import statekit
from statekit._remote import StorageOptions
from statekit._text import brief
from statekit.torch._folder import Folder, Place, folder_at

T = TypeVar("T")


class _OnThisThread(threading.local):
    """torch makes all the calls of a save on one thread, so that saves which overlap stay apart."""

    folder: Folder | None = None
    save: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _OnThisThread, ()


class Storage:
    """It holds nothing open, as torch pickles it for a save in another process."""

    def __init__(self, folder: Place | None, options: StorageOptions) -> None:
        self._options = options
        self._place: Folder | None = None
        self._now = _OnThisThread()
        self.reset(folder)

    def reset(self, checkpoint_id: Place | None = None) -> None:
        if checkpoint_id is None:
            return
        if not self.validate_checkpoint_id(checkpoint_id):
            raise statekit.ConversionError(
                f"expected the path or the URL of a folder, found {brief(checkpoint_id)}"
            )
        self._place = vars(self._now)["asked"] = folder_at(checkpoint_id, self._options)

    @classmethod
    def validate_checkpoint_id(cls, checkpoint_id: Place) -> bool:
        return isinstance(checkpoint_id, str | os.PathLike) and checkpoint_id != ""

    @property
    def checkpoint_id(self) -> str | None:
        return None if self._place is None else str(self._place)

    def _begin(self) -> Folder:
        """Fixes the folder of a save or a load, whatever another thread then gives to `reset`."""
        self._now.folder = vars(self._now).pop("asked", self._place)
        return self._folder()

    def _folder(self) -> Folder:
        if (folder := self._now.folder or self._place) is None:
            raise statekit.ConversionError(
                f"expected a folder, found none; pass one to {type(self).__name__}, "
                "or as checkpoint_id="
            )
        return folder


def completed(result: T) -> Future[T]:
    future: Future[T] = Future()
    future.set_result(result)
    return future
