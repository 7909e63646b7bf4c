"""save_async: its snapshot, its future, and the process around it."""

import asyncio
import collections
import concurrent.futures
import ctypes
import gc
import io
import os
import signal
import subprocess
import sys
import textwrap
import threading
import warnings
import weakref

import numpy as np
import pytest
from dlpack_mock import Producer

import statekit


class Gate(threading.Event):
    """As ``progress``, it holds the writer up until it is set."""

    def __call__(self, done, total):
        assert self.wait(60)


@pytest.fixture
def gate():
    gate = Gate()
    yield gate
    gate.set()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def run(code, folder):
    start = "import atexit, os, signal, sys, threading, time, statekit\n"
    start += "dawdle = lambda *_: time.sleep(0.1)\n"
    command = [sys.executable, "-c", start + textwrap.dedent(code)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


def views(grid):
    return {"grid": grid, "same": grid, "rows": grid[1:3], "lone": (grid + 1).T[::2], "step": 3}


@pytest.mark.parametrize(
    ("name", "make", "options"),
    [
        ("m.sk", lambda grid: collections.OrderedDict(a=views(grid), b={grid.shape}), {}),
        ("m.pt", views, {}),
        ("m.ckpt", views, {"format": "torch"}),
        ("m.pkl", views, {}),
        ("m.safetensors", views, {"metadata": {"run": "a"}}),
        ("m.safetensors.index.json", views, {"max_shard_size": 1}),
        ("m.npz", lambda grid: {"a": grid, "b": {"c": grid.T}}, {}),
        ("m.npy", lambda grid: grid.T, {}),
        ("m.json", lambda grid: {"a": [1, (2, 3)]}, {}),
        ("arrays.json", views, {}),
        ("m.meta", lambda grid: {"rate": 0.5, "ids": [1, 2]}, {}),
        ("m.h5", views, {}),
    ],
)
def test_it_writes_and_warns_as_save_does(tmp_path, gate, name, make, options):
    grid = np.arange(20, dtype=np.float32).reshape(4, 5)
    state = make(grid)
    for folder in "now", "later":
        (tmp_path / folder).mkdir()
    with warnings.catch_warnings(record=True) as expected:
        warnings.simplefilter("always")
        statekit.save(tmp_path / "now" / name, state, **options)
    with warnings.catch_warnings(record=True) as found:
        warnings.simplefilter("always")
        saved = statekit.save_async(tmp_path / "later" / name, state, progress=gate, **options)
    assert [(str(each.message), each.filename) for each in found] == [
        (str(each.message), __file__) for each in expected
    ]
    grid[:] = -1
    assert not saved.done()
    gate.set()
    assert saved.result() is None
    assert contents(tmp_path / "later") == contents(tmp_path / "now")


@pytest.mark.parametrize("name", ["m.sk", "m.pkl"])
def test_the_snapshot_holds_nothing_of_the_state(tmp_path, gate, name):
    state = {"buffer": bytearray(b"a" * 1000), "history": [1, 2], "weight": np.ones(3)}
    weight = weakref.ref(state["weight"])
    saved = statekit.save_async(tmp_path / name, state, progress=gate)
    state["buffer"][:] = b"b"
    state["history"].clear()
    del state["weight"]
    assert weight() is None
    gate.set()
    saved.result()
    found = statekit.load(tmp_path / name, "numpy")
    assert (found["buffer"], found["history"], found["weight"].sum()) == (b"a" * 1000, [1, 2], 3)


@pytest.mark.parametrize("name", ["m.sk", "m.pt", "m.safetensors"])
def test_another_librarys_device_tensor_is_copied_by_the_call(tmp_path, gate, name):
    producer = Producer(device_type=2)
    saved = statekit.save_async(tmp_path / name, {"w": producer}, progress=gate)
    producer.values[:] = 0
    gate.set()
    saved.result()
    assert statekit.load(tmp_path / name, "numpy")["w"].tolist() == [1, 2, 3]


def test_refusals_come_from_the_call_and_keep_no_snapshot(tmp_path):
    kept = []
    for _ in range(3):
        with pytest.raises(statekit.EncodeError, match=r"m\.npz.*strict") as error:
            statekit.save_async(tmp_path / "m.npz", {"a": {"b": np.ones(1)}}, strict=True)
        kept.append(error)
    with pytest.raises(statekit.EncodeError, match=r"m\.sk: f: "):
        statekit.save_async(tmp_path / "m.sk", {"f": print})
    with pytest.raises(statekit.ConversionError, match="a path or a URL"):
        statekit.save_async(io.BytesIO(), 1)
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("name", ["m.sk", "m.pt", "m.safetensors.index.json"])
def test_the_files_land_while_the_caller_keeps_the_gil(tmp_path, name):
    holding = ctypes.PyDLL(None)
    last = os.fsencode(tmp_path / "last.sk")
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        statekit.save_async(tmp_path / name, {"w": np.ones(2_000_000)})
        saved = statekit.save_async(last, 1)
        tries = iter(range(60_000))
        while holding.access(last, os.F_OK) != 0 and next(tries, None) is not None:
            holding.usleep(1000)
        assert holding.access(last, os.F_OK) == 0
    finally:
        sys.setswitchinterval(interval)
    saved.result()
    assert (tmp_path / name).exists()


def test_saves_land_in_order_and_a_plain_save_takes_its_place_among_them(tmp_path, gate):
    path = tmp_path / "m.sk"
    first = statekit.save_async(path, 1, progress=gate)
    second = statekit.save_async(path, 2)
    threading.Timer(0.1, gate.set).start()
    statekit.save(path, 3)
    second.result()
    assert first.done()
    assert statekit.load(path) == 3


def test_threads_may_save_at_once(tmp_path):
    def save_all(thread):
        saves = [statekit.save_async(tmp_path / f"{thread}.sk", n, False) for n in range(25)]
        return saves[-1].result()

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(save_all, range(4)))
    assert [statekit.load(path) for path in tmp_path.iterdir()] == [24] * 4


@pytest.mark.parametrize("save", [statekit.save_async, statekit.save])
def test_ctrl_c_ends_a_wait_and_cancels_no_earlier_save(tmp_path, gate, save, request):
    # A job that a shell starts in the background ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    path = tmp_path / "m.sk"
    statekit.save_async(path, 1, progress=gate)
    second = statekit.save_async(path, 2)
    for wait in (lambda: save(path, 3)), second.result:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            wait()
    gate.set()
    second.result()
    statekit.save_async(tmp_path / "next.sk", 4).result()
    assert statekit.load(path) == 2


def test_a_save_of_shards_can_be_cancelled_while_it_waits(tmp_path, gate):
    path = tmp_path / "m.safetensors.index.json"
    earlier = statekit.save_async(path, {"w": np.ones(1)}, progress=gate)
    with pytest.raises(ZeroDivisionError):
        statekit.save(path, {"w": np.ones(2)}, progress=lambda *_: 1 / 0)
    gate.set()
    earlier.result()
    assert statekit.load(path, "numpy")["w"].sum() == 1


def test_a_call_that_is_interrupted_after_its_copy_writes_nothing(tmp_path, monkeypatch):
    late = []

    def interrupt(start, arguments):
        late.append(start)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("_thread.start_new_thread", interrupt)
        for _ in range(3):
            with pytest.raises(KeyboardInterrupt):
                statekit.save_async(tmp_path / "m.sk", "interrupted")
    statekit.save_async(tmp_path / "m.sk", "later").result()
    for start in late:
        start()
    for thread in threading.enumerate():
        if thread.name == "statekit-save":
            thread.join()
    assert statekit.load(tmp_path / "m.sk") == "later"


def test_an_interrupt_at_any_line_keeps_no_snapshot_in_its_traceback(tmp_path):
    done = run(
        """
        import itertools
        signal.alarm(60)  # A third snapshot would wait for ever.
        manager, kept = statekit.CheckpointManager("run"), []
        for save in (lambda: statekit.save_async("m.sk", 1, False)), lambda: manager.save(1, 1):
            save().result()
            for moment in itertools.count():
                lines = itertools.count()

                def interrupt(frame, event, _):
                    if event == "line" and frame.f_globals["__name__"].startswith("statekit"):
                        if next(lines) == moment:
                            raise KeyboardInterrupt
                    return interrupt

                try:
                    sys.settrace(interrupt)
                    saved = save()
                    sys.settrace(None)
                    break
                except KeyboardInterrupt as error:
                    kept.append(error)  # As a notebook or a debugger does.
            saved.result()
        gate = threading.Event()
        statekit.save_async("m.sk", 2, progress=lambda *_: gate.wait())
        statekit.save_async("m.sk", len(kept))
        gate.set()
        """,
        tmp_path,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert statekit.load(tmp_path / "m.sk") > 20


def test_the_future_is_an_ordinary_one_that_is_running(tmp_path, gate):
    saved = statekit.save_async(tmp_path / "m.sk", 1, progress=gate)
    assert isinstance(saved, concurrent.futures.Future)
    assert not saved.cancel()
    with pytest.raises(concurrent.futures.TimeoutError):
        saved.result(0.01)

    async def main():
        asyncio.get_running_loop().call_soon(gate.set)
        await asyncio.wrap_future(saved)
        await asyncio.wrap_future(statekit.save_async(tmp_path / "no" / "m.sk", 1))

    with pytest.raises(FileNotFoundError, match="no/m"):
        asyncio.run(main())
    assert statekit.load(tmp_path / "m.sk") == 1


def test_a_failure_that_was_awaited_is_not_printed_at_exit(tmp_path):
    done = run(
        """
        import asyncio
        async def main():
            try:
                await asyncio.wrap_future(statekit.save_async("no/m.sk", 1))
            except FileNotFoundError:
                print("seen")
        asyncio.run(main())
        """,
        tmp_path,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "seen\n", "")


def test_a_callback_may_save_again_and_wait_for_that(tmp_path, gate):
    done = threading.Event()

    def again(_):
        saves = [statekit.save_async(tmp_path / "m.sk", number) for number in (2, 3, 4)]
        saves[-1].result()
        done.set()

    statekit.save_async(tmp_path / "m.sk", 1, progress=gate).add_done_callback(again)
    gate.set()
    assert done.wait(60)
    assert statekit.load(tmp_path / "m.sk") == 4


def test_progress_may_cancel_but_not_start_a_save(tmp_path):
    path = tmp_path / "m.sk"
    statekit.save(path, 1)
    with pytest.raises(ZeroDivisionError):
        statekit.save_async(path, 2, progress=lambda *_: 1 / 0).result()
    with pytest.raises(statekit.Error, match="within another"):
        statekit.save_async(path, 2, progress=lambda *_: statekit.save_async(path, 3)).result()
    assert statekit.load(path) == 1


def test_a_path_means_what_it_did_at_the_call(tmp_path, gate, monkeypatch):
    (tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path)
    statekit.save_async("first.sk", 1, progress=gate)
    saved = statekit.save_async("second.sk", 2)
    os.chdir("other")
    gate.set()
    saved.result()
    assert statekit.load(tmp_path / "second.sk") == 2


def test_later_snapshots_touch_no_new_memory(tmp_path):
    def resident():
        gc.collect()
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) << 10 for line in status if "RssAnon" in line)

    state = np.ones(32 << 20, np.uint8)
    statekit.save_async(tmp_path / "m.sk", state, False).result()
    before, during = resident(), []
    watch = lambda *_: during or during.append(resident())  # noqa: E731
    statekit.save_async(tmp_path / "m.sk", state, False, progress=watch).result()
    assert during[0] - before < state.nbytes / 2


def test_the_exit_waits_and_prints_only_the_failures_that_nobody_saw(tmp_path):
    done = run(
        """
        atexit.register(statekit.save_async, "late/m.sk", 0)
        atexit.register(statekit.save_async, "at_exit.sk", 0)
        statekit.save_async("seen/m.sk", 0).exception()
        slow = statekit.save_async("slow.sk", 0, progress=dawdle)
        slow.add_done_callback(lambda _: statekit.save_async("again.sk", 0, progress=dawdle))
        statekit.save_async("dropped/m.sk", 0)
        raise KeyboardInterrupt
        """,
        tmp_path,
    )
    assert contents(tmp_path).keys() == {"at_exit.sk", "slow.sk", "again.sk"}
    assert [done.stderr.count(f"{name}/m.sk") for name in ("dropped", "late", "seen")] == [1, 1, 0]


def test_daemons_that_save_without_end_do_not_hold_up_the_exit(tmp_path):
    done = run(
        """
        signal.alarm(60)
        def save_for_ever():
            while True:
                statekit.save_async("daemon.sk", 0, progress=dawdle)

        for _ in range(3):
            threading.Thread(target=save_for_ever, daemon=True).start()
        statekit.save_async("main.sk", 1, progress=dawdle)
        """,
        tmp_path,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert statekit.load(tmp_path / "main.sk") == 1


def test_the_first_save_may_come_from_an_exit_handler(tmp_path):
    done = run("atexit.register(statekit.save_async, 'm.sk', 1, progress=dawdle)", tmp_path)
    assert (statekit.load(tmp_path / "m.sk"), done.stderr) == (1, "")


def test_interrupts_at_random_moments_keep_the_order_and_fail_no_save(tmp_path):
    done = run(
        """
        import random
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        moments, interrupts = random.Random(1), 0
        for number in range(1000):
            try:
                signal.setitimer(signal.ITIMER_REAL, moments.uniform(1e-6, 8e-4))
                statekit.save_async("m.sk", number, False)
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                interrupts += 1
            if number % 10 == 0:
                statekit.save_async("m.sk", -number, False).result()
                assert statekit.load("m.sk") == -number
        assert interrupts
        """,
        tmp_path,
    )
    assert done.returncode == 0, done.stderr
    assert "background save failed" not in done.stderr


def test_a_forked_child_neither_waits_for_its_parents_saves_nor_repeats_them(tmp_path):
    done = run(
        """
        import multiprocessing
        gate = threading.Event()
        statekit.save_async("missing/m.sk", 0)
        statekit.save_async("parent.sk", bytes(5 << 20), progress=lambda *_: gate.wait())
        pending = statekit.save_async("parent.sk", 1)

        def work():
            try:
                pending.result()
            except statekit.Error:
                statekit.save_async("child.sk", bytes(5 << 20), progress=dawdle)
                statekit.save_async("lacking/m.sk", 0)

        child = multiprocessing.get_context("fork").Process(target=work)
        child.start()
        child.join()
        gate.set()
        sys.exit(child.exitcode)
        """,
        tmp_path,
    )
    assert done.returncode == 0, done.stderr
    assert statekit.load(tmp_path / "parent.sk") == 1
    assert statekit.load(tmp_path / "child.sk") == bytes(5 << 20)
    assert [done.stderr.count(f"{name}/m.sk") for name in ("missing", "lacking")] == [1, 1]


def test_no_heavy_library_is_imported(tmp_path):
    done = run(
        """
        with statekit.CheckpointManager("run") as manager:
            manager.save(1, 1)
        print({"torch", "lightning", "fsspec", "asyncio"} & sys.modules.keys())
        """,
        tmp_path,
    )
    assert (done.stdout, done.stderr) == ("set()\n", "")


@pytest.mark.parametrize("name", ["m.sk", "m.safetensors", "m.safetensors.index.json"])
def test_a_url_takes_its_saves_in_order(tmp_path, gate, name):
    pytest.importorskip("fsspec")
    url = f"memory:/{tmp_path}/{name}"
    statekit.save_async(url, {"w": np.zeros(3)}, progress=gate)
    second = statekit.save_async(url, {"w": np.ones(3)})
    threading.Timer(0.1, gate.set).start()
    statekit.save(url, {"w": np.ones(5)})
    second.result()
    assert statekit.load(url, "numpy")["w"].sum() == 5
    statekit.save_async(url, {"w": np.ones(7)}).result()
    with pytest.raises(ZeroDivisionError):
        statekit.save_async(url, {"w": np.ones(9)}, progress=lambda *_: 1 / 0).result()
    assert statekit.load(url, "numpy")["w"].sum() == 7
