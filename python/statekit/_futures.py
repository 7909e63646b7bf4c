"""The threads and futures of background saves, which lose no failure."""

from __future__ import annotations

import _thread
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


class _Latch:
    """Unlike an ``Event``, it cannot be left locked by Ctrl-C at an unlucky moment."""

    def __init__(self) -> None:
        self.is_open = False
        self._lock = threading.Lock()
        self._lock.acquire()

    def open(self, *_: object) -> None:
        self.is_open = True
        self._lock.release()

    def wait(self) -> None:
        if not self.is_open:
            with self._lock:
                pass


class Save(concurrent.futures.Future[None]):
    """It runs from the start, so it cannot be cancelled. It knows whether its failure was seen."""

    def __init__(self, owner: object, url: str | None, is_late: bool) -> None:
        super().__init__()
        self.set_running_or_notify_cancel()
        self._owner = owner
        self._url = url
        self._is_late = is_late
        """The exit has begun, so its caller writes it."""
        self._process = os.getpid()
        self._is_done = _Latch()
        self.add_done_callback(self._is_done.open)
        self._is_over = _Latch()
        """Its callbacks have run too."""
        self._outcome: list[BaseException | None] = []
        """A forked child reads this, since it may have inherited the future's lock held."""

    def result(self, timeout: float | None = None) -> None:
        if (error := self.exception(timeout)) is not None:
            raise error

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if self._process == os.getpid():
            self._is_done.wait() if timeout is None else super().exception(timeout)
        elif not self._outcome:
            raise Error("cannot wait for a save that the parent of this process started")
        with contextlib.suppress(ValueError):
            _unseen_failures.remove(self)
        return self._outcome[0]

    def _get_snapshot(self) -> tuple[bool, bool, None, BaseException | None]:
        """From Python 3.15, asyncio reads the outcome through this, and not `exception`."""
        return (True, False, None, self.exception()) if self.done() else (False, False, None, None)

    def has_succeeded(self) -> bool:
        """Asking this does not count as seeing a failure."""
        return self._outcome == [None]


# Each change is one operation, so these need no lock, which a signal or a fork could find held.
_pending: list[Save] = []
_unseen_failures: list[Save] = []
_is_exit_watched = False
_is_exiting = False
"""The main thread's ``is_alive`` would not do: Ctrl-C in that call marks it as dead."""
os.register_at_fork(after_in_child=_pending.clear)
os.register_at_fork(after_in_child=_unseen_failures.clear)


def start(
    take: Callable[[], _Snapshot],
    write: Callable[[_Snapshot], None],
    owner: object,
    url: str | None,
) -> Save:
    """Takes a snapshot, and has a thread write it. On return that needs no GIL to go on."""
    snapshot = None
    try:
        snapshot = take()
        _watch_exit()
        # Nothing would wait for a thread that an exit handler starts, and those that a daemon
        # starts could put the exit off for ever.
        is_late = _is_exiting and (
            threading.current_thread().daemon
            or threading.current_thread() is threading.main_thread()
        )
        save = Save(owner, url, is_late)
        run = functools.partial(_run, save, snapshot, write)
        if is_late or not _spawn(run):
            run()
        if is_late:
            _report_failures()
        snapshot.wait_until_taken()
    finally:
        # After Ctrl-C it must not be written after a later save, nor be kept by the traceback.
        if snapshot is not None:
            snapshot.discard()
    return save


def _spawn(run: Callable[[], None]) -> bool:
    """Ctrl-C in ``Thread.start`` can hang the thread, so one that gets no signals calls that."""

    def start_thread() -> None:
        with contextlib.suppress(RuntimeError, MemoryError):
            return threading.Thread(target=run, name="statekit-save", daemon=False).start()
        run()

    try:
        _thread.start_new_thread(start_thread, ())
    except RuntimeError:
        return False
    return True


def _run(save: Save, snapshot: _Snapshot, write: Callable[[_Snapshot], None]) -> None:
    earlier = _pending.copy()
    _pending.append(save)
    failure = None
    try:
        write(snapshot)
    except BaseException as error:
        failure = error
        snapshot.discard()
    try:
        _wait(earlier)  # Futures complete in the order of their saves.
        save._outcome.append(failure)
        if failure is None:
            save.set_result(None)
        else:
            _unseen_failures.append(save)
            save.set_exception(failure)
    finally:
        save._is_over.open()
        with contextlib.suppress(ValueError):  # A callback may have forked.
            _pending.remove(save)


def _wait(saves: list[Save]) -> None:
    for save in saves:
        save._is_done.wait()


def wait_for(owner: object) -> None:
    _wait([save for save in _pending.copy() if save._owner is owner])


def wait_for_url(url: str) -> None:
    """A plain save comes after those that were started before it. For a path, C++ sees to that."""
    _wait([save for save in _pending.copy() if save._url == url])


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
    global _is_exiting
    _is_exiting = True
    while unfinished := [
        save for save in _pending.copy() if not (save._is_late or save._is_over.is_open)
    ]:
        unfinished[0]._is_over.wait()
    _report_failures()


def _watch_exit() -> None:
    global _is_exit_watched, _is_exiting
    if _is_exit_watched:
        return
    atexit.register(_finish)
    # This earlier hook also runs in a child of multiprocessing, which skips atexit. It must come
    # before executors shut down, as an upload may need one to look a name up.
    try:
        importlib.import_module("concurrent.futures.thread")
        vars(threading).get("_register_atexit", atexit.register)(_finish)
    except RuntimeError:
        _is_exiting = True
    _is_exit_watched = True
