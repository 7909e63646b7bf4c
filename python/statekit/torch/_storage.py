"""What the writer and the reader share: the folder, and the ways in which torch names it."""

from __future__ import annotations

import os
from typing import TypeVar

from torch.futures import Future

import statekit
from statekit._remote import StorageOptions
from statekit._text import brief
from statekit.torch._folder import Folder, Place, folder_at

T = TypeVar("T")


class Storage:
    """It holds nothing open, as torch pickles it for a save in another process."""

    def __init__(self, folder: Place | None, options: StorageOptions) -> None:
        self._options = options
        self._place: Folder | None = None
        self.reset(folder)

    def reset(self, checkpoint_id: Place | None = None) -> None:
        if checkpoint_id is None:
            return
        if not self.validate_checkpoint_id(checkpoint_id):
            raise statekit.ConversionError(
                f"expected the path or the URL of a folder, found {brief(checkpoint_id)}"
            )
        self._place = folder_at(checkpoint_id, self._options)

    @classmethod
    def validate_checkpoint_id(cls, checkpoint_id: Place) -> bool:
        return isinstance(checkpoint_id, str | os.PathLike) and checkpoint_id != ""

    @property
    def checkpoint_id(self) -> str | None:
        return None if self._place is None else str(self._place)

    def _folder(self) -> Folder:
        if self._place is None:
            raise statekit.ConversionError(
                f"expected a folder, found none; pass one to {type(self).__name__}, "
                "or as checkpoint_id="
            )
        return self._place


def completed(result: T) -> Future[T]:
    future: Future[T] = Future()
    future.set_result(result)
    return future
