"""save and load with file objects, progress callbacks and Ctrl-C."""

import gzip
import io
import os
import signal
import subprocess
import sys
import tempfile
import threading
import tracemalloc
import zipfile

import numpy as np
import pytest

import statekit

SUFFIXES = {
    "statekit": "sk",
    "safetensors": "safetensors",
    "torch": "pt",
    "pickle": "pkl",
    "npz": "npz",
}
STATE = {"w": np.arange(100_000, dtype="f4"), "t": np.arange(6).reshape(2, 3).T}
LARGE = {"w": np.zeros(13_000_000, "u1")}


def assert_is_state(loaded):
    assert list(loaded) == list(STATE)
    assert all(np.array_equal(loaded[key], STATE[key]) for key in STATE)


class Trickle(io.RawIOBase):
    """It cannot seek, and moves little at a time."""

    def __init__(self, data=b""):
        self.data = io.BytesIO(data)

    def write(self, data):
        return self.data.write(data[:4099])

    def readinto(self, room):
        return self.data.readinto(memoryview(room)[:4099])


@pytest.mark.parametrize("name", SUFFIXES)
def test_a_file_object_gets_the_bytes_of_a_path(tmp_path, name):
    path = tmp_path / f"m.{SUFFIXES[name]}"
    statekit.save(path, STATE)
    expected = path.read_bytes()
    memory, trickle = io.BytesIO(), Trickle()
    statekit.save(memory, STATE, format=name)
    statekit.save(trickle, STATE, format=name)
    statekit.save(tmp_path / "other.npy", STATE, format=name)
    assert memory.getvalue() == trickle.data.getvalue() == expected
    assert (tmp_path / "other.npy").read_bytes() == expected
    with path.open("wb") as file:
        statekit.save(file, STATE)
        assert path.read_bytes() == expected  # By its suffix, and flushed.

    with path.open("rb") as file:
        for source in (file, io.BytesIO(expected), Trickle(expected)):
            content, _, found = statekit.load_document(source, "numpy")
            assert found == name
            assert_is_state(content)


@pytest.mark.parametrize("name", ["npy", "pickle"])
def test_what_follows_another_format_in_a_stream_is_not_lost_silently(name):
    file = io.BytesIO()
    for _ in range(2):
        statekit.save(file, STATE["t"], format=name)
    with pytest.raises(statekit.DecodeError, match=f"found {file.tell() // 2} more bytes"):
        statekit.load(io.BytesIO(file.getvalue()))


def test_formats_that_hold_no_tree_go_to_file_objects_too():
    for name, state in (("npy", statekit.Tensor(STATE["t"])), ("paddle-meta", {"rate": 0.5})):
        file, calls = Trickle(), []
        statekit.save(file, state, format=name, progress=lambda *call, to=calls: to.append(call))
        data = file.data.getvalue()
        assert calls[-1] == (len(data), len(data))
        content = statekit.load(Trickle(data))
        assert (content if name == "npy" else {"rate": content.get_float("rate")}) == state


@pytest.mark.parametrize("name", SUFFIXES)
def test_a_pipe_by_its_name_or_as_a_file(name):
    reading, writing = os.pipe()

    def send():
        statekit.save(f"/dev/fd/{writing}", STATE, format=name)
        os.close(writing)

    sender = threading.Thread(target=send)
    sender.start()
    with open(reading, "rb", buffering=0) as pipe:
        assert_is_state(statekit.load(pipe, "numpy"))
        sender.join()


def test_messages_follow_one_another(tmp_path):
    with gzip.open(tmp_path / "log.gz", "wb") as file:
        file.write(b"head")
        for state in (STATE, "second", None):
            statekit.save(file, state)
    with gzip.open(tmp_path / "log.gz") as file:
        file.read(4)
        first = statekit.load(file, "numpy")
        assert [statekit.load(file), statekit.load(file)] == ["second", None]
        with pytest.raises(EOFError, match=r"seek\(0\)") as end:
            statekit.load(file)
    assert isinstance(end.value, statekit.DecodeError)
    assert_is_state(first)


def test_a_writer_may_keep_what_it_gets_and_return_nothing():
    class Collector(list):
        write = list.append

    parts = Collector()
    statekit.save(parts, STATE)
    assert b"".join(parts) == statekit.dumps(STATE)


def test_a_lying_length_allocates_nothing():
    message = bytearray(statekit.dumps(1))
    message[6:12] = (2**47).to_bytes(6, "little")
    tracemalloc.start()
    try:
        with pytest.raises(statekit.DecodeError, match=f"needs {2**47} bytes.*cut short"):
            statekit.load(Trickle(message))
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


def test_what_is_no_binary_file_is_refused(tmp_path):
    with (tmp_path / "a").open("w+") as text, tempfile.NamedTemporaryFile("w+") as wrapped:
        for file in (text, wrapped, io.StringIO()):
            with pytest.raises(TypeError, match="text mode; open it with 'wb'"):
                statekit.save(file, 1)
            with pytest.raises(TypeError, match="text mode; open it with 'rb'"):
                statekit.load(file)
    with pytest.raises(TypeError, match=r"a path or a binary file with write\(\), found dict"):
        statekit.save(STATE, "m.sk")
    with pytest.raises(TypeError, match="progress to be callable"):
        statekit.save(io.BytesIO(), 1, progress=True)
    with pytest.raises(ValueError, match=r"one of the formats .*torch.*, found 'pt'"):
        statekit.save(io.BytesIO(), 1, format="pt")


def test_the_errors_of_a_file_object_come_through(tmp_path):
    (tmp_path / "a.sk").write_bytes(statekit.dumps(STATE)[:-1])
    with (tmp_path / "a.sk").open("rb") as file:
        with pytest.raises(io.UnsupportedOperation):
            statekit.save(file, STATE, format="torch")
        with pytest.raises(statekit.DecodeError, match=r"a\.sk: needs .*cut short"):
            statekit.load(file)
    reading, writing = os.pipe()
    with open(reading, "rb", buffering=0) as source, open(writing, "wb", buffering=0) as target:
        os.set_blocking(reading, False)
        os.set_blocking(writing, False)
        with pytest.raises(BlockingIOError):
            statekit.load(source)
        with pytest.raises(BlockingIOError):
            statekit.save(target, LARGE)


@pytest.mark.parametrize("suffix", SUFFIXES.values())
def test_progress_rises_to_the_size_of_the_file(tmp_path, suffix):
    path = tmp_path / f"m.{suffix}"
    for action in (
        lambda report: statekit.save(path, LARGE, False, progress=report),
        lambda report: statekit.load(path, mmap=False, progress=report),
        lambda report: statekit.load(io.BytesIO(path.read_bytes()), progress=report),
    ):
        calls = []
        action(lambda *call, calls=calls: calls.append(call))
        assert len(calls) > 3
        assert calls == sorted(calls)
        assert all(done < total for done, total in calls[:-1])
        assert calls[-1] == (path.stat().st_size,) * 2


@pytest.mark.parametrize("suffix", [*SUFFIXES.values(), "index.json"])
def test_a_callback_that_raises_leaves_the_old_file(tmp_path, suffix):
    def cancel(done, total):
        if done > total / 2:
            raise ZeroDivisionError

    path = tmp_path / f"m.{suffix}"
    statekit.save(path, STATE)
    before = set(tmp_path.iterdir())
    with pytest.raises(ZeroDivisionError):
        statekit.save(path, LARGE, progress=cancel)
    with pytest.raises(ZeroDivisionError):
        statekit.load(path, progress=cancel)
    assert set(tmp_path.iterdir()) == before
    assert_is_state(statekit.load(path, "numpy"))


# Once the temporary file is open, it interrupts a save that would go on to write 2 GiB.
INTERRUPTED = """
import os, resource, signal, sys, threading, time
import numpy as np, statekit

def has_nameless_file():
    try:
        files = [os.path.realpath(f"/proc/self/fd/{number}") for number in range(3, 20)]
        return any(file.endswith("(deleted)") for file in files)
    except OSError:  # It was closed meanwhile.
        return False

def interrupt():
    while not any(name.endswith(".tmp") for name in os.listdir()) and not has_nameless_file():
        time.sleep(0.001)
    os.kill(os.getpid(), signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
resource.setrlimit(resource.RLIMIT_FSIZE, (2**30, 2**30))  # A save that ignored it fails here.
threading.Thread(target=interrupt, daemon=True).start()
statekit.save(sys.argv[1], {"w": np.zeros(2**31, "u1")})
"""


@pytest.mark.parametrize("suffix", ["sk", "pt", "index.json"])
def test_ctrl_c_stops_a_save_and_leaves_the_old_file(tmp_path, suffix):
    statekit.save(tmp_path / f"m.{suffix}", STATE)
    before = set(tmp_path.iterdir())
    script = f"import os, statekit; os.chdir({str(tmp_path)!r})\n{INTERRUPTED}"
    done = subprocess.run(
        [sys.executable, "-c", script, f"m.{suffix}"], capture_output=True, text=True, check=False
    )
    assert done.stderr.endswith("KeyboardInterrupt\n")
    assert "IoError" not in done.stderr
    assert set(tmp_path.iterdir()) == before
    assert_is_state(statekit.load(tmp_path / f"m.{suffix}", "numpy"))


EXITING = """
import io, sys, threading, time
import statekit

began = threading.Barrier(4)

def dawdle(*_):
    began.wait()
    while True:
        time.sleep(0.001)

class Slow:
    read = write = dawdle

class Last:  # Runs while the interpreter exits, and gives the threads time to notice.
    def __del__(self, sleep=time.sleep):
        sleep(0.1)

sys.modules["last"] = Last()
for action in (
    lambda: statekit.save(Slow(), 1),
    lambda: statekit.load(Slow()),
    lambda: statekit.save(io.BytesIO(), 1, progress=dawdle),
):
    threading.Thread(target=action, daemon=True).start()
began.wait()
"""


def test_the_interpreter_exits_while_daemon_threads_are_in_callbacks():
    done = subprocess.run([sys.executable, "-c", EXITING], capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("action", [statekit.load, lambda path: statekit.save(path, 1)])
def test_a_signal_stops_the_wait_for_a_pipe(tmp_path, action):
    def interrupt(*_):
        raise TimeoutError

    os.mkfifo(tmp_path / "pipe")
    before = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.05, 1)
    try:
        with pytest.raises(TimeoutError):
            action(tmp_path / "pipe")
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


@pytest.mark.skipif("STATEKIT_TEST_HUGE" not in os.environ, reason="set STATEKIT_TEST_HUGE=1")
@pytest.mark.parametrize("suffix", SUFFIXES.values())
def test_a_tensor_of_over_4_gib(tmp_path, suffix):
    huge = np.zeros(2**29 + 2**20, "u8")
    marked = slice(None, None, 1_000_003)
    huge[marked] = np.arange(1, len(huge[marked]) + 1)
    huge[-1] = 7
    path = tmp_path / f"m.{suffix}"
    try:
        statekit.save(path, {"huge": huge, "after": STATE["w"]}, durable=False)
        loaded = statekit.load(path, "numpy", mmap=True)
        assert np.array_equal(loaded["huge"], huge)
        assert np.array_equal(loaded["after"], STATE["w"])
        if suffix in ("pt", "npz"):
            with zipfile.ZipFile(path) as archive:
                assert archive.testzip() is None
    finally:
        path.unlink(missing_ok=True)
