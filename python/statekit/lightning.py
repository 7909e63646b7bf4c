"""Lightning's checkpoints, saved in the background: ``Trainer(plugins=[CheckpointIO()])``."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import shutil
import sys
import threading
import warnings
from collections.abc import Mapping
from typing import Any

import torch
from lightning.fabric.plugins import CheckpointIO as _Plugin

from statekit import _futures, _io, _saving
from statekit._background import start_saving
from statekit._errors import EncodeError, Error, LossWarning, warn_of_losses
from statekit._remote import StorageOptions, locate

__all__ = ["CheckpointIO"]

_Path = str | os.PathLike[str]


class CheckpointIO(_Plugin):
    """Saves in the background, and loads without running anything that a file names.

    The files are torch's, which ``load_from_checkpoint`` needs, unless ``format`` is "statekit".
    ``storage_options`` is for URLs. A save's failure is raised by the next call.
    """

    def __init__(self, *, format: str = "torch", storage_options: StorageOptions = None) -> None:
        if format not in ("torch", "statekit"):
            raise ValueError(f"expected format to be 'torch' or 'statekit', found {format!r}")
        self._format = format
        self._storage_options = storage_options
        self._last_save: _futures.Save | None = None
        self._removals: dict[str, _futures.Save | None] = {}
        """By a file that is to go, the save that takes its place."""
        self._lock = threading.RLock()
        self._idle_steps: set[object] | None = None
        """Once training has ended, the step at which it stands, when a save has told that."""

    def __getstate__(self) -> dict[str, Any]:
        return {"format": self._format, "storage_options": self._storage_options}

    def __setstate__(self, state: dict[str, Any]) -> None:
        CheckpointIO.__init__(self, **state)

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: _Path, storage_options: StorageOptions = None
    ) -> None:
        """Copies the checkpoint, and starts to save it."""
        _futures.raise_failure(self)
        name = self._name_of(path)
        with self._lock:
            self._removals.pop(name, None)
        remote = locate(name, storage_options or self._storage_options)
        if remote is None:
            os.makedirs(os.path.dirname(name), exist_ok=True)
        else:
            remote.parent.make_folder()
        state = _with_storable_hyper_parameters(checkpoint)
        arguments = _saving.save_arguments(state, True, None, None, None, self._format, False)
        # Lightning tells by its file that a name is taken, and would give it out again meanwhile.
        must_show = _may_recur(name, checkpoint) and not (
            remote.exists() if remote else os.path.exists(name)
        )
        self._last_save = start_saving(remote or name, arguments, self._format, owner=self)
        if self._is_idle(checkpoint) or must_show or (remote is None and _is_needed_at_once(name)):
            self._wait()

    def load_checkpoint(
        self, path: _Path, map_location: Any = None, weights_only: bool | None = None
    ) -> dict[str, Any]:
        """Tensors are on the CPU unless ``map_location`` moves them, as in ``torch.load``."""
        self._wait()
        options = self._storage_options
        checkpoint = _io.load(self._name_of(path), "torch", rebuild=True, storage_options=options)
        if not isinstance(checkpoint, dict):
            raise Error(f"expected a dict in a checkpoint, found {type(checkpoint).__name__}")
        if map_location is not None:
            _move(checkpoint, map_location, {})
        return checkpoint

    def remove_checkpoint(self, path: _Path) -> None:
        """The file goes once the last save, which takes its place, is durable."""
        _futures.raise_failure(self)
        with self._lock:
            self._removals[self._name_of(path)] = self._last_save
        if self._last_save is None or self._last_save.done():
            self._remove_replaced()
        else:
            self._last_save.add_done_callback(self._try_removing)

    def teardown(self) -> None:
        """Waits for the pending saves, and raises the failure of one."""
        self._idle_steps = set()
        self._wait()

    def _name_of(self, path: _Path) -> str:
        name = os.fspath(path)
        return name if locate(name, self._storage_options) else os.path.join(os.getcwd(), name)

    def _is_idle(self, checkpoint: dict[str, Any]) -> bool:
        """No teardown follows a save that is made after ``fit``, unless training goes on."""
        if self._idle_steps is not None:
            self._idle_steps.add(checkpoint.get("global_step"))
            if len(self._idle_steps) > 1:
                self._idle_steps = None
        return self._idle_steps is not None

    def _wait(self) -> None:
        _futures.wait_for(self)
        self._remove_replaced()
        _futures.raise_failure(self)

    def _try_removing(self, _save: object) -> None:
        with contextlib.suppress(OSError):  # The next call tries again, and raises.
            self._remove_replaced()

    def _remove_replaced(self) -> None:
        with self._lock:
            for name, save in list(self._removals.items()):
                if save is not None and not save.done():
                    continue
                if save is None or save.has_succeeded():
                    self._remove(name)
                self._removals.pop(name, None)

    def _remove(self, name: str) -> None:
        """A strategy that shards its checkpoints has the plug-in remove their folders."""
        with contextlib.suppress(FileNotFoundError):
            if (remote := locate(name, self._storage_options)) is None:
                is_folder = os.path.isdir(name) and not os.path.islink(name)
                shutil.rmtree(name) if is_folder else os.remove(name)
            elif remote.is_folder():
                with remote.using("remove") as system:
                    system.rm(remote.path, recursive=True)
            else:
                remote.remove()


# pytorch_lightning has a base class of its own.
if "lightning_fabric" in sys.modules:
    sys.modules["lightning_fabric"].plugins.CheckpointIO.register(CheckpointIO)


def _may_recur(name: str, checkpoint: dict[str, Any]) -> bool:
    """Whether a trainer's next checkpoint may get this name too, and not be meant to replace it."""
    stem = re.sub(r"(-v\d+)?\.\w+$", "", os.path.basename(name))
    if "pytorch-lightning_version" not in checkpoint or stem == "last":
        return False
    numbers = {float(number) for number in re.findall(r"\d+(?:\.\d+)?", stem)}
    return numbers.isdisjoint([checkpoint.get("global_step"), checkpoint.get("epoch")])


def _is_needed_at_once(name: str) -> bool:
    """Whether Lightning will next requeue its SLURM job, or point ``last.ckpt`` at this file."""
    folder, file = os.path.split(name)
    links = (os.path.join(folder, each) for each in glob.iglob("last*", root_dir=folder))
    return file.startswith("hpc_ckpt_") or any(map(os.path.islink, links))


def _with_storable_hyper_parameters(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """They may be any arguments of a module, and resuming needs none, so they never stop a run."""
    state = dict(checkpoint)
    losses = []
    for prefix in "", "datamodule_":
        key = f"{prefix}hyper_parameters"
        if not isinstance(given := state.get(key), Mapping):
            continue
        if state.pop(f"{prefix}hparams_type", None) is not None:
            given = sys.modules["omegaconf"].OmegaConf.to_container(given)
            losses.append((key, "an OmegaConf container becomes a dict"))
        state[key] = {}
        for name, value in given.items():
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", LossWarning)  # The save itself reports those.
                    _saving.dumps(value)
                state[key][name] = value
            except EncodeError:
                losses.append((f"{key}.{name}", f"a {type(value).__name__} is left out"))
    if losses:
        warn_of_losses("".join(f"\n  {path}: {change}" for path, change in losses), losses)
    return state


def _move(value: Any, location: Any, moved: dict[int, tuple[Any, Any]]) -> Any:
    """Dicts and lists change in place, which keeps their attributes. What was one stays one."""
    if id(value) in moved:
        return moved[id(value)][1]
    result = value
    if isinstance(value, torch.Tensor):
        if callable(location):
            storage = location(value.untyped_storage(), "cpu")
            result = value if storage is None else value.to(storage.device)
        else:
            result = value.to(
                location.get("cpu", "cpu") if isinstance(location, dict) else location
            )
    elif isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            value[key] = _move(value[key], location, moved)
    elif type(value) is tuple:
        result = tuple(_move(each, location, moved) for each in value)
    moved[id(value)] = value, result
    return result
