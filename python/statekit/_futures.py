"""The threads and futures of background saves, which lose no failure."""

from __future__ import annotations

import atexit
import concurrent.futures
import contextlib
import functools
import importlib
import os
import sys
import threading
import traceback
from collections.abc import Callable

from statekit._errors import Error
from statekit._native import _Snapshot


class Save(concurrent.futures.Future[None]):
    """It runs from the start, so it cannot be cancelled. It knows whether its failure was seen."""

    def __init__(self, owner: object) -> None:
        super().__init__()
        self.set_running_or_notify_cancel()
        self._owner = owner
        self._process = os.getpid()
        self._is_over = threading.Event()
        """Its callbacks have run too."""
        self._outcome: list[BaseException | None] = []
        """A forked child reads this, since it may have inherited the future's lock held."""

    def result(self, timeout: float | None = None) -> None:
        if (error := self.exception(timeout)) is not None:
            raise error

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if self._process == os.getpid():
            super().exception(timeout)
        elif not self._outcome:
            raise Error("cannot wait for a save that the parent of this process started")
        with contextlib.suppress(ValueError):
            _unseen_failures.remove(self)
        return self._outcome[0]

    def has_succeeded(self) -> bool:
        """Asking this does not count as seeing a failure."""
        return self._outcome == [None]


# Each change is one operation, so these need no lock, which a signal or a fork could find held.
_pending: list[Save] = []
_unseen_failures: list[Save] = []
os.register_at_fork(after_in_child=_pending.clear)
os.register_at_fork(after_in_child=_unseen_failures.clear)


def start(snapshot: _Snapshot, write: Callable[[], None], owner: object = None) -> Save:
    """Has a thread call ``write``, a method of ``snapshot``. On return it needs no GIL to go on."""
    try:
        save = Save(owner)
        _watch_exit()
        run = functools.partial(_run, save, snapshot, write)
        is_exiting = not threading.main_thread().is_alive()
        # Nothing would wait for a thread that an exit handler starts.
        if (is_exiting and threading.current_thread() is threading.main_thread()) or not _spawn(
            run
        ):
            run()
            if is_exiting:
                _report_failures()
        snapshot.wait_until_taken()
    finally:
        snapshot.discard()  # After Ctrl-C, it must not be written after a later save.
    return save


def _spawn(run: Callable[[], None]) -> bool:
    try:
        threading.Thread(target=run, name="statekit-save", daemon=False).start()
    except RuntimeError:
        return False
    return True


def _run(save: Save, snapshot: _Snapshot, write: Callable[[], None]) -> None:
    earlier = _pending.copy()
    _pending.append(save)
    failure = None
    try:
        write()
    except BaseException as error:
        failure = error
        snapshot.discard()
    try:
        concurrent.futures.wait(earlier)  # Futures complete in the order of their saves.
        save._outcome.append(failure)
        if failure is None:
            save.set_result(None)
        else:
            _unseen_failures.append(save)
            save.set_exception(failure)
    finally:
        save._is_over.set()
        with contextlib.suppress(ValueError):  # A callback may have forked.
            _pending.remove(save)


def wait_for(owner: object) -> None:
    concurrent.futures.wait([save for save in _pending.copy() if save._owner is owner])


def raise_failure(owner: object) -> None:
    """Raises the earliest failure of ``owner`` that nobody has seen, if there is one."""
    for save in _unseen_failures.copy():
        if save._owner is owner:
            save.result()


def _report_failures() -> None:
    for save in _unseen_failures.copy():
        lines = traceback.format_exception(save.exception())
        print("statekit: a background save failed:", "".join(lines), sep="\n", file=sys.stderr)


def _finish() -> None:
    while unfinished := [save for save in _pending.copy() if not save._is_over.is_set()]:
        unfinished[0]._is_over.wait()
    _report_failures()


@functools.cache
def _watch_exit() -> None:
    atexit.register(_finish)
    # This earlier hook also runs in a child of multiprocessing, which skips atexit. It must come
    # before executors shut down, as an upload may need one to look a name up.
    with contextlib.suppress(RuntimeError):  # The exit has begun.
        importlib.import_module("concurrent.futures.thread")
        vars(threading).get("_register_atexit", atexit.register)(_finish)
