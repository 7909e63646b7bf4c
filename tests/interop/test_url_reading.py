"""Loading and opening URLs, on a real S3 server and on other file systems."""

import errno
import functools
import http.server
import os
import tempfile
import threading
import traceback
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gguf
import numpy as np
import onnx
import pytest
from fsspec.implementations.http import HTTPFileSystem
from stores import MIB, same, weights
from upath import UPath

import statekit
from statekit._remote.versions import BLOCK_SIZE

DATA = Path(__file__).parents[1] / "formats" / "data"
RANGED = ["m.sk", "m.safetensors"]
INDEX = "model.safetensors.index.json"


@pytest.fixture(autouse=True)
def temporary_folder(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("temporary")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def assert_reads_as_locally(store, name, path):
    wanted = statekit.load_document(path, "numpy")
    url = f"{store.url}/{name}"
    found = statekit.load_document(url, "numpy", storage_options=store.options)
    assert statekit.dumps(tuple(found)) == statekit.dumps(tuple(wanted)), name
    with store.open(name) as remote, statekit.open(path, "numpy") as local:
        assert same(remote, local), name
        assert same(remote.metadata, local.metadata), name


@pytest.mark.parametrize("name", [*RANGED, "m.pt", "m.npz", "m.pkl", "a b[1]*.sk"])
def test_a_file_has_the_bytes_of_a_local_one(store, tmp_path, temporary_folder, name):
    store.save(name, state := weights(0, size=100_000))
    statekit.save(tmp_path / name, state)
    assert store.names() == [name]
    assert store.read(name) == (tmp_path / name).read_bytes()
    assert_reads_as_locally(store, name, tmp_path / name)
    assert np.array_equal(store.load(name, select="w1"), state["w1"])
    assert not any(temporary_folder.iterdir())


def test_the_files_and_folders_of_other_programs_read_as_locally(store):
    for folder, patterns in ("models", ["*.jit", "*.tar", "*.gz", "*.pt2"]), ("paddle", ["*"]):
        for path in (path for each in patterns for path in (DATA / folder).glob(each)):
            store.write(path.name, path.read_bytes())
            assert_reads_as_locally(store, path.name, path)
    store.upload(DATA / "models" / "distributed")
    assert_reads_as_locally(store, "", DATA / "models" / "distributed")


@pytest.mark.parametrize("name", ["model.safetensors", INDEX, "pytorch_model.bin", "only.sk"])
def test_a_models_folder_has_its_config(store, tmp_path, name):
    (folder := tmp_path / "hub").mkdir()
    statekit.save(folder / name, weights(0), max_shard_size=MIB if name == INDEX else None)
    statekit.save(folder / "config.json", {"hidden_size": 4})
    store.upload(folder)
    assert_reads_as_locally(store, "", folder)
    assert_reads_as_locally(store, name, folder / name)
    assert store.open("").metadata["config"] == {"hidden_size": 4}


def test_external_data_and_split_files_are_found(store, tmp_path):
    state = {name: array.astype("f4") for name, array in weights(0, size=100_000).items()}
    (tmp_path / "hub/onnx").mkdir(parents=True)
    tensors = [onnx.numpy_helper.from_array(array, name) for name, array in state.items()]
    model = onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [], tensors))
    onnx.save(model, tmp_path / "hub/onnx/model.onnx", save_as_external_data=True, location="data")
    (tmp_path / "hub/split").mkdir()
    writer = gguf.GGUFWriter(tmp_path / "hub/split/m.gguf", "llama", split_max_tensors=2)
    for name, array in state.items():
        writer.add_tensor(name, array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    store.upload(tmp_path / "hub")
    for name in "", "onnx/model.onnx", "split", "split/m-00002-of-00002.gguf":
        assert same(store.load(name), state)
        assert same(store.open(name), state)
    store.system.rm_file(f"{store.url}/onnx/data")
    with pytest.raises(FileNotFoundError, match=f"{store.url}/onnx/data: .*model.onnx needs this"):
        store.load("onnx/model.onnx")


def test_errors_name_the_url(store, temporary_folder):
    with pytest.raises(FileNotFoundError, match=f"^{store.url}/m.sk: cannot open: No such") as info:
        store.load("m.sk")
    assert isinstance(info.value, statekit.IoError)
    assert info.value.filename == f"{store.url}/m.sk"
    for content, cause in (b"", "an empty file"), (b"<html>", "an HTML page"):
        store.write("m.sk", content)
        with pytest.raises(statekit.DecodeError, match=f"^{store.url}/m.sk: .*found {cause}"):
            store.open("m.sk")
    store.write("n.sk", b"")
    with pytest.raises(IsADirectoryError, match=f"^{store.url}/: .*name one of its checkpoints"):
        store.load("")
    store.write(INDEX, b'{"weight_map": {"w": "../secret.sk"}}')
    with pytest.raises(statekit.DecodeError, match="expected a shard inside"):
        store.load(INDEX)
    store.write(INDEX, b'{"weight_map": {"w": "gone.sk"}}')
    with pytest.raises(FileNotFoundError, match=f"^{store.url}/gone.sk: .*the index lists") as info:
        store.load(INDEX)
    assert info.value.filename == f"{store.url}/gone.sk"
    assert not any(temporary_folder.iterdir())


@pytest.mark.parametrize("name", RANGED)
def test_a_damaged_structure_is_refused_as_it_is_locally(store, tmp_path, name):
    statekit.save(path := tmp_path / name, weights(0, size=100_000))
    whole = path.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 0x40]) + whole[at + 1 :] for at in (2, 14, 20, 30)]
    for content in whole[:-1], whole + b"x", *flipped:
        path.write_bytes(content)
        store.write(name, content)
        outcomes = []
        for read in functools.partial(store.open, name), functools.partial(statekit.open, path):
            try:
                outcomes.append(statekit.dumps(dict(read())))
            except statekit.DecodeError as error:
                outcomes.append(str(error).partition(f"{name}: ")[2])
        assert outcomes[0] == outcomes[1]


def test_damage_in_a_tensor_is_an_error_for_that_one(store):
    data = bytearray(statekit.dumps(state := weights(0)))
    data[len(data) // 2] ^= 1
    store.write("m.sk", bytes(data))
    with store.open("m.sk") as checkpoint:
        assert np.array_equal(checkpoint["w2"], state["w2"])
        with pytest.raises(statekit.DecodeError, match=f"^{store.url}/m.sk: w1: .*checksum"):
            checkpoint["w1"]


def fetched(calls):
    return sum(size for _, size in calls)


@pytest.mark.parametrize("name", RANGED)
def test_open_fetches_only_what_is_asked_for(bucket, name):
    bucket.save(name, state := weights(0, count=12))
    with bucket.traffic() as calls:
        checkpoint = bucket.open(name)
        assert list(checkpoint)
        assert checkpoint.properties("w5").shape[0] == MIB + 3
    assert len(calls) == (3 if name == "m.sk" else 2)  # Its size, its start and its checksums.
    assert fetched(calls) <= 2 * BLOCK_SIZE
    with bucket.traffic() as calls:
        assert np.array_equal(checkpoint["w5"], state["w5"])
    assert len(calls) == (2 if name == "m.sk" else 1)  # The padding before it is checked too.
    assert MIB < fetched(calls) < MIB + BLOCK_SIZE + 64
    with bucket.traffic() as calls:
        assert np.array_equal(bucket.load(name, select="w7"), state["w7"])
    assert len(calls) <= 5
    assert MIB < fetched(calls) < MIB + 3 * BLOCK_SIZE + 64
    checkpoint = bucket.open(name, verify_tensors=False)
    with bucket.traffic() as calls:
        assert np.array_equal(checkpoint.slice("w9")[500_000:500_100], state["w9"][500_000:500_100])
    assert 0 < fetched(calls) <= 2 * BLOCK_SIZE
    with bucket.traffic() as calls:
        assert same(bucket.load(name), state)
    assert [call for call, _ in calls] == ["HeadObject", "GetObject", "GetObject"]
    assert fetched(calls) == len(bucket.read(name))


@pytest.mark.parametrize("name", RANGED)
def test_small_tensors_share_requests(bucket, name):
    bucket.save(name, state := weights(0, count=5000, size=200))
    with bucket.traffic() as calls, bucket.open(name) as checkpoint:
        assert all(np.array_equal(checkpoint[key], state[key]) for key in checkpoint)
        assert len(checkpoint) == len(state)
    assert len(calls) < 20


def test_one_tensor_of_a_sharded_model_costs_two_headers(bucket):
    bucket.save(INDEX, state := weights(0, count=8), max_shard_size=3 * MIB)
    with bucket.traffic() as calls:
        assert np.array_equal(bucket.load("", select="w5"), state["w5"])
    assert len(calls) <= 7
    assert MIB < fetched(calls) < MIB + 3 * BLOCK_SIZE


def test_a_file_past_the_limit_is_not_fetched(bucket):
    bucket.save("m.pt", weights(0))
    for read in bucket.load, bucket.open:
        with bucket.traffic() as calls, pytest.raises(statekit.DecodeError, match="max_bytes"):
            read("m.pt", limits={"max_bytes": MIB})
        assert calls == [("HeadObject", 0)]


def assert_refused_as_changed(read):
    with pytest.raises(statekit.IoError, match="has changed since it was opened") as info:
        read()
    assert info.value.errno == errno.EAGAIN


@pytest.mark.parametrize("name", RANGED)
def test_a_replaced_or_removed_file_is_never_mixed_with_the_open_one(store, name):
    store.save(name, old := weights(0))
    with store.open(name, verify_tensors=False) as checkpoint:
        assert np.array_equal(checkpoint["w0"], old["w0"])
        store.save(name, weights(1))  # It has the same size and the same header.
        assert_refused_as_changed(lambda: checkpoint["w1"])
        store.save(name, {"w": np.zeros(1)})
        assert_refused_as_changed(lambda: checkpoint["w2"])
        store.system.rm_file(f"{store.url}/{name}")
        assert_refused_as_changed(lambda: checkpoint["w2"])


def test_a_file_that_is_replaced_during_a_load_is_refused(store):
    store.save("m.safetensors", weights(0))

    def replace(done, total):
        store.save("m.safetensors", weights(1))

    assert_refused_as_changed(lambda: store.load("m.safetensors", progress=replace))


@pytest.mark.parametrize("opened", ["", INDEX])
def test_a_shard_that_another_program_replaces_is_not_mixed_in(store, tmp_path, opened):
    (folder := tmp_path / "hub").mkdir()
    statekit.save(folder / INDEX, old := weights(0), max_shard_size=MIB)
    store.upload(folder)
    with store.open(opened) as checkpoint:
        assert np.array_equal(checkpoint["w0"], old["w0"])
        statekit.save(folder / INDEX, weights(1), max_shard_size=MIB)
        shard = "model-00003-of-00003.safetensors"  # The index stays as it is.
        store.write(shard, (folder / shard).read_bytes())
        assert_refused_as_changed(lambda: checkpoint["w2"])


def test_a_shard_in_a_subfolder_is_refused_once_its_index_is_replaced(store):
    store.write("sub/a.sk", statekit.dumps({"w": 1}))
    store.write(INDEX, b'{"weight_map": {"w": "sub/a.sk"}}')
    assert store.load(INDEX) == {"w": 1}
    with store.open(INDEX) as checkpoint:
        store.write(INDEX, b'{"weight_map": {"w": "sub/a.sk"} }')
        assert_refused_as_changed(lambda: checkpoint["w"])


def test_threads_and_a_forked_child_read_at_once(bucket, temporary_folder):
    bucket.save("m.sk", state := weights(0, count=6))
    with bucket.open("m.sk") as checkpoint, ThreadPoolExecutor(4) as pool:
        if (child := os.fork()) == 0:
            status = 1
            try:
                status = int(not np.array_equal(checkpoint["w3"], state["w3"]))
                checkpoint.close()
            finally:
                os._exit(status)
        assert os.waitpid(child, 0)[1] == 0
        assert any(temporary_folder.iterdir())
        assert same(zip(state, pool.map(checkpoint.get, state), strict=True), state)
    assert not any(temporary_folder.iterdir())


@pytest.mark.parametrize("name", ["m.sk", "m.pt"])
def test_progress_follows_a_download_and_can_cancel_it(store, temporary_folder, name):
    store.save(name, weights(0, count=1, size=9 * MIB))
    reports = []
    store.load(name, progress=lambda *report: reports.append(report))
    size = len(store.read(name))
    assert reports == sorted(reports)
    assert (8 * MIB, size) in reports
    assert reports[-1] == (size, size)

    def cancel(done, total):
        if done:
            raise KeyboardInterrupt

    for read in store.load, store.open:
        with pytest.raises(KeyboardInterrupt):
            read(name, progress=cancel)
    assert not any(temporary_folder.iterdir())


def test_chains_of_file_systems_work(bucket, tmp_path):
    state = weights(0)
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("in/m.sk", statekit.dumps(state))
    bucket.write("all.zip", (tmp_path / "all.zip").read_bytes())
    options = {"s3": bucket.options}
    url = f"zip://in/m.sk::{bucket.url}/all.zip"
    assert same(statekit.open(url, storage_options=options), state)
    assert same(statekit.load(UPath(url, **options)), state)
    url = f"simplecache::{bucket.url}/m.safetensors"
    for state in weights(0), weights(1):
        statekit.save(url, state, storage_options=options)
        assert same(statekit.open(url, storage_options=options), state)
    assert bucket.names() == ["all.zip", "m.safetensors"]
    assert same(statekit.load(f"zip://in/m.sk::{tmp_path}/all.zip"), weights(0))


def test_a_signed_link_is_read_by_range(bucket, monkeypatch):
    bucket.save("m.sk", state := weights(0))
    signer = type(bucket.system)(**bucket.options, config_kwargs={"signature_version": "s3v4"})
    sizes, cat_file = [], HTTPFileSystem._cat_file

    async def counted(*arguments, **keywords):
        sizes.append(len(data := await cat_file(*arguments, **keywords)))
        return data

    monkeypatch.setattr(HTTPFileSystem, "_cat_file", counted)
    link, options = signer.url(f"{bucket.url}/m.sk"), {"skip_instance_cache": True}
    with statekit.open(link, "numpy", storage_options=options) as checkpoint:
        assert np.array_equal(checkpoint["w1"], state["w1"])
        assert MIB < sum(sizes) < 1.5 * MIB
        bucket.save("m.sk", weights(1))
        assert_refused_as_changed(lambda: checkpoint["w2"])


def shown(info):
    return "".join(traceback.format_exception(info.value)) + repr(vars(info.value))


def test_refusals_of_s3_name_their_cause_and_no_credentials(bucket):
    bucket.save("m.sk", 1)
    url, secret = f"{bucket.url}/m.sk", "wrong-" + "words"
    for action in statekit.load, functools.partial(statekit.save, obj=2):
        with pytest.raises(PermissionError, match=f"^{url}: cannot") as info:
            action(url, storage_options=bucket.options | {"secret": secret})
        assert secret not in shown(info)
        # The environment names the test's server, and turns off every search for keys elsewhere.
        with pytest.raises(statekit.IoError, match=f"^{url}: .*Unable to locate credentials"):
            action(url)
        with pytest.raises(statekit.IoError, match=r"^s3://\*\*\*@tests/m.sk: cannot") as info:
            action(f"s3://me:{secret}@tests/m.sk", storage_options=bucket.options)
        assert secret not in shown(info)
    with pytest.raises(IsADirectoryError, match="it is a bucket"):
        statekit.save("s3://tests", 1, storage_options=bucket.options)
    assert bucket.load("m.sk") == 1


@pytest.fixture
def site(tmp_path):
    """A web server that knows no ranges, and refuses whatever is under /private."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            return self.send_error(403) if "private" in self.path else super().send_head()

        def log_message(self, *arguments):
            pass

    handler = functools.partial(Handler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_http_is_read_and_its_credentials_stay_out_of_errors(site, tmp_path):
    statekit.save(tmp_path / "m.sk", state := weights(0))
    statekit.save(tmp_path / INDEX, state, max_shard_size=MIB)
    (tmp_path / "bad.sk").write_bytes(statekit.dumps(state)[:-1])
    for path in tmp_path.iterdir():
        os.utime(path, (1e9, 1e9))  # New files would each cost a second.
    secret = "open" + "sesame"
    for name in "m.sk", INDEX:
        assert same(statekit.open(f"http://me:{secret}@{site}/{name}?sign={secret}"), state)
    for name, action, cause in [
        ("gone.sk", statekit.load, "cannot open: No such file"),
        ("private.sk", statekit.load, "cannot open: .*403"),
        ("bad.sk", statekit.open, "cut short"),
        ("m.sk", functools.partial(statekit.save, obj=1), "HTTP is only for reading"),
    ]:
        with pytest.raises(statekit.Error, match=cause) as info:
            action(f"http://me:{secret}@{site}/{name}?sign={secret}")
        assert str(info.value).startswith(f"http://***@{site}/{name}?***: ")
        assert secret not in shown(info)
    with pytest.raises(IsADirectoryError, match="HTTP cannot list a folder"):
        statekit.load(f"http://{site}/")
