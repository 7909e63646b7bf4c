"""What a tensor that is kept holds of its file, and what ordinary data the default limits take."""

import gc
import os
import pickle
import re
import threading
from pathlib import Path

import numpy as np
import pytest
from builders import MIB

import statekit

SUFFIXES = ["sk", "safetensors", "pt", "pkl", "npz"]
LAYER = 2 * MIB + 4000


def memory(field):
    gc.collect()
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def is_mapped(path):
    return str(path) in Path("/proc/self/maps").read_text()


@pytest.fixture(scope="module", params=SUFFIXES)
def checkpoint(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("memory") / f"run.{request.param}"
    state = {f"w{index}": np.full(LAYER, index + 1, "u1") for index in range(24)}
    small = {"step": np.array(7, "i4"), "bias": np.ones(4096, "f4")}
    statekit.save(path, state | small, durable=False)
    yield path
    path.unlink()


def test_small_tensors_do_not_keep_a_mapping(checkpoint):
    state = statekit.load(checkpoint, "numpy", mmap=True)
    assert is_mapped(checkpoint)
    step, bias = state["step"], state["bias"]
    del state
    assert not is_mapped(checkpoint)
    assert (step, bias.sum()) == (7, 4096)


@pytest.mark.parametrize("source", ["path", "stream"])
def test_without_a_mapping_each_storage_owns_its_memory(checkpoint, source):
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = memory("RssAnon"), memory("VmRSS")
    with checkpoint.open("rb") as file:
        state = statekit.load(checkpoint if source == "path" else file, "numpy", mmap=False)
    assert memory("VmHWM") - start < 1.5 * checkpoint.stat().st_size
    assert memory("RssAnon") - before > 20 * LAYER
    kept = {index: state[f"w{index}"] for index in (0, 11, 12, 23)}
    del state
    assert memory("RssAnon") - before < 9 * LAYER
    del kept[11]
    assert all((array == index + 1).all() for index, array in kept.items())


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_storages_that_share_pages_are_freed_in_any_order(tmp_path, suffix):
    random = np.random.default_rng(0)
    sizes = (2 ** random.uniform(0, 20, 150)).astype(int)
    saved = {f"w{index}": np.full(size, index + 1, "u1") for index, size in enumerate(sizes)}
    statekit.save(tmp_path / f"run.{suffix}", saved, durable=False)
    state = statekit.load(tmp_path / f"run.{suffix}", "numpy", mmap=False)
    for name in random.permutation(list(state)):
        assert np.array_equal(state.pop(name), saved[name])


@pytest.mark.parametrize("suffix", ["sk", "safetensors"])
def test_a_small_file_is_not_mapped(tmp_path, suffix):
    path = tmp_path / f"small.{suffix}"
    statekit.save(path, {"w": np.ones(20_000, "f4")}, durable=False)
    state = statekit.load(path, "numpy")
    assert not is_mapped(path)
    os.truncate(path, 0)
    assert state["w"].sum() == 20_000


def test_more_tiny_files_stay_loaded_than_a_process_may_map(tmp_path):
    path = tmp_path / "tiny.sk"
    statekit.save(path, np.ones(300, "f4"), durable=False)
    kept = [statekit.load(path) for _ in range(66_000)]
    assert kept[0] == kept[-1]


def test_a_file_of_small_tensors_is_not_copied_whole(tmp_path):
    path = tmp_path / "many.sk"
    statekit.save(path, [np.ones(8192, "f4") for _ in range(1000)], durable=False)
    state = statekit.load(path, "numpy")
    addresses = [array.ctypes.data for array in state]
    assert (np.diff(addresses) == 4 * 8192).sum() > 980


def test_a_file_loads_though_a_thread_changed_its_tensor_during_the_save(tmp_path):
    weight, done = np.zeros(4 * MIB, "f4"), threading.Event()

    def train():
        while not done.is_set():
            np.add(weight, 1, out=weight)

    thread = threading.Thread(target=train)
    thread.start()
    try:
        for _ in range(10):
            statekit.save(tmp_path / "run.sk", weight, durable=False)
            assert statekit.load(tmp_path / "run.sk").shape == weight.shape
            assert statekit.loads(statekit.dumps(weight)).shape == weight.shape
    finally:
        done.set()
        thread.join()


@pytest.mark.parametrize("suffix", ["sk", "pt"])
@pytest.mark.parametrize("dtype", ["bool", "float32"])
def test_a_broadcast_mask_loads_with_the_defaults(tmp_path, suffix, dtype):
    mask = np.broadcast_to(np.tri(1024, dtype=dtype), (16, 12, 1024, 1024))
    path = tmp_path / f"mask.{suffix}"
    statekit.save(path, {"mask": mask}, durable=False)
    again = statekit.load(path, "numpy")["mask"]
    assert (again.shape, again.strides) == (mask.shape, mask.strides)
    assert np.array_equal(again[-1, -1], mask[0, 0])
    with pytest.raises(statekit.DecodeError, match="max_bytes"):
        statekit.load(path, limits=statekit.Limits(max_bytes=64 * MIB))


def test_a_broadcast_mask_survives_pickling():
    mask = statekit.Tensor(np.broadcast_to(np.ones(1024, "f4"), (16, 12, 1024, 1024)))
    assert pickle.loads(pickle.dumps(mask)).strides == mask.strides


@pytest.mark.parametrize("suffix", ["sk", "pt"])
def test_a_broadcast_past_the_allowance_is_a_loss(tmp_path, suffix):
    path = tmp_path / f"mask.{suffix}"
    with pytest.warns(statekit.LossWarning, match=r"masks\[0\]: .*max_bytes"):
        statekit.save(path, {"masks": [np.broadcast_to(np.float32(1), 2**30)]}, durable=False)
    again = statekit.load(path, limits=statekit.Limits(max_bytes=2**33))
    assert again["masks"][0].shape == (2**30,)
