"""Copies torch's CUDA tensors into a snapshot. Only a snapshot that meets one imports this."""

from __future__ import annotations

import os
import weakref
from typing import Any

import torch

_FOR_ALL_DEVICES = 1  # cudaHostRegisterPortable


class Pinned:
    """Keeps ``memory`` pinned while it lives.

    torch's own pinned tensors would round a snapshot's size up to a power of two.
    """

    def __init__(self, memory: torch.Tensor, device: int) -> None:
        # The call needs a context, and would create one on a device that the program does not use.
        with torch.cuda.device(device):
            address, size = memory.data_ptr(), memory.numel()
            status = torch.cuda.cudart().cudaHostRegister(address, size, _FOR_ALL_DEVICES)
        torch.cuda.check_error(status)
        weakref.finalize(self, _unpin, memory, device, os.getpid()).atexit = False


def _unpin(memory: torch.Tensor, device: int, process: int) -> None:
    if process == os.getpid():  # A forked child cannot use CUDA.
        with torch.cuda.device(device):
            torch.cuda.check_error(torch.cuda.cudart().cudaHostUnregister(memory.data_ptr()))


class Copies:
    """Each copy joins the current stream of its device, after the work that is queued there."""

    def __init__(self) -> None:
        self._streams: dict[torch.device, Any] = {}

    def start(self, source: torch.Tensor, target: torch.Tensor) -> None:
        if source.device not in self._streams:
            self._streams[source.device] = torch.cuda.current_stream(source.device)
        target.copy_(source, non_blocking=True)

    def finish(self) -> None:
        """After this the sources may change on any stream, and the host may read the targets."""
        for stream in self._streams.values():
            stream.synchronize()
