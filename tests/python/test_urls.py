"""What is a URL, and what is said of one. tests/interop has the tests with real stores."""

import datetime
import email.utils
import os
import subprocess
import sys
import threading
import time
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec
import numpy as np
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import statekit
from statekit._cli import main
from statekit._remote import locate, put
from statekit._remote.redaction import redacted
from statekit._remote.temporaries import temporary_in

SECRET = "open" + "sesame"


class Talkative(fsspec.AbstractFileSystem):
    protocol = "talkative"

    def info(self, path):
        raise RuntimeError(f"no way to talkative://{path} with {self.storage_options}")


class Stampless(MemoryFileSystem):
    """It tells nothing by which two versions of a file differ."""

    protocol = "stampless"

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("stampless://"))

    def info(self, path):
        return {key: value for key, value in super().info(path).items() if key != "created"}


class Plain(Stampless):
    """As FTP, it counts whole seconds, and serves one thread at a time."""

    protocol = "plain"
    connection = threading.Lock()

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("plain://"))

    def info(self, path):
        return super().info(path) | {"mtime": int(self.created(path).timestamp())}

    def cat_file(self, *arguments, **keywords):
        assert self.connection.acquire(blocking=False)
        time.sleep(0.01)
        self.connection.release()
        return super().cat_file(*arguments, **keywords)


for system in Talkative, Stampless, Plain:
    fsspec.register_implementation(system.protocol, system, clobber=True)


@pytest.mark.parametrize(
    "name",
    ["a:b.sk", "a::b.sk", "memory::m.sk", "file:m.sk", "c://m.sk", "memory://m.sk", "d/e://m"],
)
@pytest.mark.filterwarnings("ignore:.* is taken for a local path")
def test_a_path_with_colons_stays_a_path(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    statekit.save(name, {"a": 1})
    assert statekit.loads(Path(name).read_bytes()) == statekit.load(name) == {"a": 1}
    assert dict(statekit.open(name)) == {"a": 1}
    assert main(["verify", name]) == 0


def test_options_make_it_a_url_even_beside_a_folder_of_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("memory:").mkdir()
    statekit.save("memory://chosen.sk", 1, storage_options={})
    assert not any(Path("memory:").iterdir())
    assert statekit.loads(MemoryFileSystem().cat_file("chosen.sk")) == 1


def test_a_url_that_is_taken_for_a_path_gets_a_warning(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.makedirs("memory://runs")
    with pytest.warns(UserWarning, match="^memory:// is taken for a local path"):
        statekit.save("memory://runs/m.sk", 1)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert statekit.load("./memory://runs/m.sk") == 1


def test_fsspec_is_imported_only_for_a_url_and_named_if_it_is_missing(tmp_path):
    code = """
import sys, statekit, statekit._cli
statekit.save("m.sk", 1), statekit.load("m.sk"), statekit.open("m.sk")
assert statekit._cli.main(["verify", "m.sk"]) == 0 and "fsspec" not in sys.modules
sys.modules["fsspec"] = None
assert statekit._cli.main(["verify", "memory://m.sk"]) == 1
statekit.load("memory://m.sk")
"""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    message = "memory://m.sk: a URL needs fsspec; pip install fsspec\n"
    assert done.stderr.startswith(f"statekit: {message}")
    assert done.stderr.endswith(f"ImportError: {message}")


def test_a_bad_protocol_or_bad_options_are_named():
    fsspec.register_implementation("absent", "no_such_package.System", True, "Install absentfs")
    with pytest.raises(ImportError, match="^absent://m.sk: .*another package: Install absentfs"):
        statekit.save("absent://m.sk", 1)
    with pytest.raises(statekit.IoError, match="^nonesuch://m.sk: .*Protocol not known: nonesuch"):
        statekit.load("nonesuch://m.sk")
    with pytest.raises(statekit.ConversionError, match="a dict as storage_options, found str"):
        statekit.load("memory://m.sk", storage_options="anon")


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("x://me:pass@host/m.sk", "x://***@host/m.sk"),
        ("x://token@host:21/m.sk", "x://***@host:21/m.sk"),
        ("x://me:p/a@s?s@host/m.sk", "x://***@host/m.sk"),
        ("x://me:12/ab@host/m.sk", "x://***@host/m.sk"),
        ("x://host/m.sk?sig=a@b&c=d", "x://host/m.sk?***"),
        ("x://host/m.sk?token", "x://host/m.sk?***"),
        ("zip://m.sk::x://me:pass@host/a.zip?sig=1", "zip://m.sk::x://***@host/a.zip?***"),
        ("x://org/model@main/m.sk", "x://org/model@main/m.sk"),
    ],
)
def test_credentials_are_taken_out_of_a_url(url, shown):
    assert redacted(url) == shown


def test_another_librarys_message_loses_its_credentials(capsys):
    url = f"talkative://me:{SECRET}@host/m.sk?sign={SECRET}1"
    options = {"client": {"token": SECRET[::-1]}, "port": 21}
    with pytest.raises(statekit.IoError, match="RuntimeError: no way to .*'port': 21") as info:
        statekit.load(url, storage_options=options)
    said = "".join(traceback.format_exception(info.value)) + info.value.filename
    assert main(["inspect", url, "--storage-option=port=21", "--storage-option=anon=true"]) == 1
    with pytest.raises(SystemExit):
        main(["inspect", "m.sk", url])
    said += (err := capsys.readouterr().err)
    assert "'port': 21, 'anon': True" in err
    assert "unrecognized arguments: talkative://***@host/m.sk?***" in err
    assert SECRET not in said
    assert SECRET[::-1] not in said


@pytest.mark.parametrize(
    "arguments",
    [
        ["--storage-options", f"secret={SECRET}"],
        ["--storage-option", "port=21", f"sas_token={SECRET}"],
        ["--storage-options", f'{{"password": "{SECRET}"}}'],
    ],
)
def test_a_mistyped_option_is_not_repeated_with_its_secret(capsys, arguments):
    with pytest.raises(SystemExit):
        main(["inspect", "memory://m.sk", *arguments])
    said = capsys.readouterr().err
    assert "unrecognized arguments: " in said
    assert SECRET not in said


def test_the_command_line_prints_no_credentials(capsys):
    statekit.save(url := f"memory://me:{SECRET}@host/m.sk", {"w": np.ones(2)})
    for command in ["inspect", url], ["inspect", "--json", url], ["convert", url, f"{url}.x"]:
        assert main(command) == 0
        said = "".join(capsys.readouterr())
        assert "memory://***@host/m.sk" in said
        assert SECRET not in said


def test_a_file_whose_versions_look_alike_is_read_at_once():
    url = "stampless://m.safetensors"
    statekit.save(url, {"a": np.zeros(10**5), "b": np.zeros(10**5)})
    with statekit.open(url, "numpy") as checkpoint:
        statekit.save(url, {"a": np.ones(10**5), "b": np.ones(10**5)})
        assert not checkpoint["b"].any()


def test_one_connection_and_a_coarse_clock_are_enough():
    url = "plain://coarse.safetensors"
    statekit.save(url, {name: np.zeros(10**5) for name in "abcd"})
    with statekit.open(url, "numpy") as checkpoint, ThreadPoolExecutor(3) as pool:
        assert not np.any(list(pool.map(checkpoint.get, "abc")))
        statekit.save(url, {name: np.ones(10**5) for name in "abcd"})
        with pytest.raises(statekit.IoError, match="has changed since it was opened"):
            checkpoint["d"]


SPELLINGS = {
    "number": lambda date: date.timestamp(),
    "date": lambda date: date,
    "FTP": lambda date: date.strftime("%Y%m%d%H%M%S"),
    "HTTP": lambda date: email.utils.format_datetime(date, usegmt=True),
    "unknown": lambda date: date.strftime("%b %d %H:%M"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("minutes", [-60, 1, 60])
def test_a_coarse_clock_is_waited_for_only_if_the_file_may_be_new(monkeypatch, spelling, minutes):
    statekit.save(url := "stampless://aged.sk", {"w": np.ones(10**5)})
    date = datetime.datetime.fromtimestamp(int(time.time()) - 60 * minutes, datetime.timezone.utc)
    stamp, info, waits = {"mtime": SPELLINGS[spelling](date)}, Stampless.info, []
    monkeypatch.setattr(Stampless, "info", lambda self, path: info(self, path) | stamp)
    monkeypatch.setattr(time, "sleep", waits.append)
    assert statekit.open(url, "numpy")["w"].all()
    assert bool(waits) == (minutes < 60 or spelling == "unknown")


def test_the_temporary_folders_of_dead_processes_are_removed(tmp_path):
    code = """
import os, sys, numpy, statekit
statekit.save("memory://m.npy", numpy.ones(10**5))
checkpoint = statekit.open("memory://m.npy")
if sys.argv[1:]:
    statekit.save("memory://m.index.json", {"w": numpy.ones(2)}, progress=lambda *_: os._exit(0))
print(flush=True)
sys.stdin.read()
"""
    command, keywords = [sys.executable, "-c", code], {"env": os.environ | {"TMPDIR": tmp_path}}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **keywords) as up:
        up.stdout.readline()
        (in_use,) = tmp_path.iterdir()
        subprocess.run([*command, "die"], check=True, **keywords)
        assert len(list(tmp_path.iterdir())) == 3
        subprocess.run(command, input=b"", check=True, **keywords)
        assert list(tmp_path.iterdir()) == [in_use]
    assert not any(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells its boots apart")
def test_the_upload_of_a_machine_with_the_same_name_is_left_for_a_day(monkeypatch):
    folder = locate("memory://clones")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_text", lambda _: "another boot")
        patch.setattr(os, "getpid", lambda: 10**8)  # No process here has it.
        theirs = temporary_in(folder, "tmp")[0]
    put(theirs, b"under way")
    statekit.save(folder / "m.sk", 1)
    assert theirs.exists()
    tomorrow = time.time() + 25 * 3600
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    statekit.save(folder / "m.sk", 2)
    assert list(folder.entries()) == ["m.sk"]


def test_a_loss_is_reported_at_the_callers_line():
    tied = np.ones(2)
    for name in "m.safetensors", "m.safetensors.index.json":
        with pytest.warns(statekit.LossWarning) as caught:
            statekit.save(f"memory://losses/{name}", {"a": tied, "b": tied})
        assert caught[0].filename == __file__


@pytest.mark.parametrize("read", [statekit.load, statekit.load_document, statekit.open])
@pytest.mark.parametrize("tensors", ["statekit", "numpy"])
def test_a_device_needs_torchs_tensors(read, tensors):
    with pytest.raises(
        ValueError, match=f"tensors='torch' with device=, found tensors='{tensors}'"
    ):
        read("m.sk", tensors, device="cpu")
