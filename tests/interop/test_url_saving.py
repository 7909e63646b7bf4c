"""A save to a URL replaces all or nothing."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from stores import MIB, Disk, Store, same, weights
from upath import UPath

import statekit
from statekit._remote import locate, put
from statekit._remote.s3 import PART_SIZE

INDEX = "model.safetensors.index.json"
OLD = weights(0, size=1000)
LARGE = {f"w{at}": np.full(PART_SIZE, at, "u1") for at in range(3)}


@pytest.fixture(params=["s3", "memory", "disk", "file"])
def store(request, tmp_path):
    return Store.of(request.param, request, tmp_path)


def keywords_for(name):
    return {"max_shard_size": 1000} if name == INDEX else {}


def assert_untouched(store, name, names):
    assert store.names() == names
    assert same(store.load(name), OLD)
    assert store.unfinished_uploads() == []


def test_the_server_listens_and_calls_on_loopback_alone(bucket, s3_server):
    bucket.save("m.sk", OLD)
    assert s3_server.addresses() == {"127.0.0.1"}
    assert os.environ["AWS_EC2_METADATA_DISABLED"] == "true"


def test_a_large_file_goes_in_parts(bucket):
    with bucket.traffic() as calls:
        bucket.save("m.sk", LARGE)
        bucket.save("small.sk", OLD)
    parts = ["CreateMultipartUpload", *["UploadPart"] * 4, "CompleteMultipartUpload"]
    assert [name for name, _ in calls] == [*parts, "PutObject"]
    assert bucket.read("m.sk") == statekit.dumps(LARGE)
    bucket.system.rm_file(f"{bucket.url}/small.sk")
    assert same(bucket.load(""), LARGE)  # A listing gives the ETag of its parts too.


@pytest.mark.parametrize("name", ["m.sk", "m.safetensors", "m.pt", INDEX])
def test_a_refused_or_cancelled_save_leaves_the_old_one(store, name):
    store.save(name, OLD, **keywords_for(name))
    names = store.names()
    with pytest.raises(statekit.EncodeError, match=f"store.*/{name}|{store.url}/{name}"):
        store.save(name, LARGE | {"bad": lambda: 1})
    for share in 0.7, 1:

        def cancel(done, total, share=share):
            if done >= share * total:
                raise KeyboardInterrupt

        if share < 1 or not store.url.startswith("file:"):  # A path's last report is afterwards.
            with pytest.raises(KeyboardInterrupt):
                store.save(name, LARGE, progress=cancel, **keywords_for(name))
    assert_untouched(store, name, names)


@pytest.mark.parametrize("failing", ["UploadPart", "CompleteMultipartUpload"])
def test_a_failure_in_a_multipart_upload_leaves_the_old_object(bucket, failing):
    bucket.save("m.sk", OLD)

    def spoil(params, **_):
        if params.get("PartNumber", 2) == 2:
            params["UploadId"] = "no-such-upload"

    with (
        bucket.watching(f"provide-client-params.s3.{failing}", spoil),
        pytest.raises(statekit.IoError, match=f"^{bucket.url}/m.sk: cannot write"),
    ):
        bucket.save("m.sk", LARGE)
    assert_untouched(bucket, "m.sk", ["m.sk"])


def test_ctrl_c_while_parts_are_under_way_leaves_the_old_object(bucket):
    bucket.save("m.sk", OLD)

    def interrupt(params, **_):
        if params["PartNumber"] == 2:
            os.kill(os.getpid(), signal.SIGINT)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with (
            bucket.watching("provide-client-params.s3.UploadPart", interrupt),
            pytest.raises(KeyboardInterrupt),
        ):
            bucket.save("m.sk", LARGE)
    finally:
        signal.signal(signal.SIGINT, usual)
    assert_untouched(bucket, "m.sk", ["m.sk"])


KILLED = """
import json, os, sys
import numpy as np, statekit, stores

def die(done, total):
    if done > 0.8 * total:
        os.kill(os.getpid(), 9)

state = {f"w{at}": np.ones(8 << 20, "u1") for at in range(3)}
statekit.save(sys.argv[1], state, progress=die, **json.loads(sys.argv[2]))
"""


@pytest.mark.parametrize("name", ["m.sk", INDEX])
@pytest.mark.parametrize("kind", ["s3", "disk", "file"])
def test_a_killed_save_leaves_the_old_one_and_the_next_clears_up(request, tmp_path, kind, name):
    store = Store.of(kind, request, tmp_path)
    store.save(name, OLD, **keywords_for(name))
    count = len(store.names())
    keywords = json.dumps(keywords_for(name) | {"storage_options": store.options})
    command = [sys.executable, "-c", KILLED, f"{store.url}/{name}", keywords]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run(command, cwd=Path(__file__).parent, env=environment, check=False)
    assert done.returncode == -signal.SIGKILL
    assert same(store.load(name), OLD)
    assert same(store.load(""), OLD)
    if (kind, name) == ("s3", "m.sk"):
        assert store.names() == [name]
        assert store.unfinished_uploads() == [f"{store.url}/{name}".split("/", 3)[3]]
    elif kind != "file":
        assert len(store.names()) > count
    store.save(name, OLD, **keywords_for(name))
    assert len(store.names()) == count


@pytest.mark.parametrize("name", ["m.sk", INDEX])
def test_a_save_leaves_alone_one_that_is_under_way(store, name):
    others = []

    def save_meanwhile(done, total):
        if done > total / 2 and not others:
            others.append(store.save(name, OLD, **keywords_for(name)))

    store.save(name, LARGE, progress=save_meanwhile, **keywords_for(name))
    assert others
    assert same(store.load(name), LARGE)
    assert len(store.names()) == (4 if name == INDEX else 1)


def test_new_shards_take_the_place_of_the_old_and_of_nothing_else(store):
    store.write("other-00001-of-00001.safetensors", b"another program's")
    store.save(INDEX, OLD, max_shard_size=1000)
    store.save(INDEX, new := weights(1), max_shard_size=3 * MIB, metadata={"step": "2"})
    index = json.loads(store.read(INDEX))
    shards = sorted(set(index["weight_map"].values()))
    assert store.names() == [*shards, INDEX, "other-00001-of-00001.safetensors"]
    assert index["metadata"]["step"] == "2"
    for name, shard in index["weight_map"].items():
        assert np.array_equal(safetensors.numpy.load(store.read(shard))[name], new[name])


def test_an_index_lists_what_workers_have_saved(store, tmp_path):
    store.save("0?.sk", first := weights(0))
    store.save("1.pt", second := {"step": np.arange(3)})
    url, shards = f"{store.url}/run.index.json", [f"{store.url}/0?.sk", f"{store.url}/1.pt"]
    for stranger in f"{store.url}/../0.sk", tmp_path / "0.sk":
        with pytest.raises(statekit.EncodeError, match="expected a shard inside"):
            statekit.save_index(url, [stranger], storage_options=store.options)
    statekit.save_index(url, shards, storage_options=store.options)
    assert same(store.load("run.index.json"), first | second)


@pytest.mark.parametrize("fault", ["declines", "raises", "loses bytes"])
def test_a_file_system_that_fails_at_the_end_keeps_the_old_file(
    request, tmp_path, monkeypatch, fault
):
    store = Store.of("disk", request, tmp_path)
    store.save("m.sk", OLD)
    with monkeypatch.context() as patch:
        if fault == "loses bytes":
            patch.setattr(Disk, "_open", lambda self, path, mode, **_: Forgetful(path))
        else:
            patch.setattr(Disk, "mv", lambda *_: fault == "raises" and os.rmdir(tmp_path))
        with pytest.raises(statekit.IoError, match=f"^{store.url}/m.sk: cannot (replace|write)"):
            store.save("m.sk", weights(1))
    assert_untouched(store, "m.sk", ["m.sk"])


class Forgetful:
    def __init__(self, path):
        Path(path).touch()

    def write(self, data):
        return len(data)

    def close(self):
        pass


@pytest.mark.parametrize("kind", ["memory", "disk", "file"])
def test_a_folder_is_not_saved_over(request, tmp_path, kind):
    store = Store.of(kind, request, tmp_path)
    store.write("run/a", b"1")
    with pytest.raises(IsADirectoryError):
        store.save("run", 1)
    assert store.names() == ["a"]


@pytest.mark.parametrize("format", ["statekit", "sharded"])
def test_a_url_that_ends_in_a_slash_is_no_file(store, format):
    store.save("m.sk", OLD)
    for name in "m.sk/", "new/":
        with pytest.raises(statekit.IoError):
            store.save(name, weights(1), format=format)
    with pytest.raises(NotADirectoryError):
        store.load("m.sk/")
    assert_untouched(store, "m.sk", ["m.sk"])


def test_a_name_with_two_colons_is_not_cut_short(store):
    store.save("run", OLD)
    for action in store.load, lambda name: store.save(name, 1):
        with pytest.raises(statekit.IoError, match="run::2.sk: .*would drop all from '::' on"):
            action("run::2.sk")
    assert_untouched(store, "run", ["run"])


def test_an_old_version_is_read_and_not_saved_to(bucket):
    name = bucket.url.rpartition("/")[2]
    bucket.system.mkdir(name)
    bucket.system.make_bucket_versioned(name)
    store = bucket._replace(url=f"s3://{name}")
    store.save("m.sk", first := weights(0))
    version = store.system.call_s3("head_object", Bucket=name, Key="m.sk")["VersionId"]
    store.save("m.sk", OLD)
    assert same(store.open(f"m.sk?versionId={version}"), first)
    with pytest.raises(statekit.IoError, match="a version is only for reading"):
        store.save(f"m.sk?versionId={version}", 1)
    assert same(store.load("m.sk"), OLD)


@pytest.mark.parametrize("kind", ["s3", "memory", "file"])
def test_a_upath_brings_its_own_options(request, tmp_path, kind):
    store = Store.of(kind, request, tmp_path)
    folder = UPath(store.url, **store.options)
    statekit.save(folder / "0.pt", OLD)
    statekit.save_index(folder / INDEX, [folder / "0.pt"])
    assert store.names() == ["0.pt", INDEX]
    assert same(statekit.load(folder, "numpy"), OLD)
    assert same(statekit.open(folder / "0.pt", "numpy"), OLD)


def test_a_folder_is_listed_and_its_files_are_replaced_and_removed(store, tmp_path):
    folder = locate(store.url, store.options) / "run"
    assert folder.entries() == {}
    folder.make_folder()
    (tmp_path / "local").write_bytes(b"three")
    put(folder / "a", b"")
    put(folder / "b", tmp_path / "local")
    assert {name: info["size"] for name, info in folder.entries().items()} == {"a": 0, "b": 5}
    store.write("run/c", b"another program's")
    for _ in range(2):
        (folder / "a").remove()
    assert sorted(folder.entries()) == ["b", "c"]
    assert (folder / "b").read() == b"three"
    assert str((folder / "b").parent / "c") == f"{store.url}/run/c"


def test_a_save_in_parts_works_while_python_exits(bucket):
    code = """
import atexit, json, sys, numpy, statekit
keywords = {"storage_options": json.loads(sys.argv[2])}
statekit.save(sys.argv[1], 0, **keywords)
atexit.register(statekit.save, sys.argv[1], numpy.ones(9 << 20, "u1"), **keywords)
"""
    arguments = f"{bucket.url}/m.sk", json.dumps(bucket.options)
    subprocess.run([sys.executable, "-c", code, *arguments], check=True)
    assert bucket.load("m.sk").sum() == 9 << 20
