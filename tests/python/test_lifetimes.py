"""Nothing leaks, nothing dangles, and a container that changes under a walk cannot crash it."""

import contextlib
import copy
import gc
import os
import pickle
import sys
import threading
import tracemalloc
from pathlib import Path

import bind_probe
import numpy as np
import pytest
import runtime_probe
from bind_probe import Dense, Holder, Item, Mode

import statekit

NAME = "a name that is not interned"
ARRAY = np.arange(4.0)


def plain_round():
    item = Item(2, NAME, Mode.Train)
    pickle.loads(pickle.dumps(item))
    bind_probe.through_value([NAME])


def rich_round():
    holder = Holder(shared=Item(), items=[Item(name=NAME)], unit=Dense(1, ARRAY), extra={1: NAME})
    holder.inner.mode = holder.items[0].mode
    holder.items[0].doubled()
    copy.deepcopy(holder)
    statekit.loads(statekit.dumps([holder, {NAME: ARRAY, 2**70: {1.5}}]), tensors="numpy")
    np.from_dlpack(statekit.Tensor(memoryview(statekit.Tensor(ARRAY))))
    statekit.Scope().create_var(NAME).set([NAME, ARRAY])


def failing_round():
    for fail in (lambda: Dense(NAME, ARRAY), lambda: statekit.dumps([NAME, ARRAY, len])):
        with contextlib.suppress(statekit.Error):
            fail()


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def usage_after(action, rounds):
    for _ in range(rounds):
        action()
    gc.collect()
    # The cache of attribute lookups holds on to some names.
    getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
    watched = (NAME, ARRAY, Item, Holder, Dense, Mode.Train, Mode.Eval, statekit.Tensor)
    return [sys.getrefcount(each) for each in watched], tracemalloc.get_traced_memory()[0]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_100_000_rounds_leak_nothing():
    references, _ = usage_after(plain_round, 1000)
    blocks, resident = sys.getallocatedblocks(), resident_bytes()
    assert usage_after(plain_round, 100_000)[0] == references
    assert sys.getallocatedblocks() - blocks < 1000
    assert resident_bytes() - resident < 1_000_000  # The least that malloc gives is 32 bytes.


@pytest.mark.parametrize("action", [plain_round, rich_round, failing_round])
def test_no_path_leaks_a_python_object(action):
    tracemalloc.start()
    try:
        references, traced = usage_after(action, 100)
        later_references, later_traced = usage_after(action, 500)
    finally:
        tracemalloc.stop()
    assert later_references == references
    assert later_traced - traced < 500 * 16


VIEWS = [statekit.Tensor.numpy, np.asarray, np.from_dlpack, memoryview]


def overwrite_freed_memory():
    gc.collect()
    return [statekit.Tensor(np.full(1000, -1.0)).clone() for _ in range(20)]


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("suffix", [".sk", ".safetensors", ".pt", ".npz"])
@pytest.mark.parametrize("mmap", [True, False])
def test_an_array_outlives_its_file_and_its_tensor(tmp_path, view, suffix, mmap):
    path = tmp_path / f"state{suffix}"
    statekit.save(path, {"w": np.arange(1000.0)}, durable=False)
    array = view(statekit.load(path, mmap=mmap)["w"])
    statekit.save(path, {"w": np.zeros(2)}, durable=False)
    path.unlink()
    overwrite_freed_memory()
    assert array.tolist() == list(range(1000))


@pytest.mark.parametrize("view", VIEWS)
def test_an_array_outlives_its_scope_and_its_field(view):
    scope = statekit.Scope().new_scope()
    scope.create_var("w").set(statekit.Tensor(np.arange(1000.0)).clone())
    dense = Dense(1, np.arange(1000.0))
    arrays = view(scope.get_var("w").get()), view(dense.weight)
    scope.get_var("w").clear()
    dense.weight = np.zeros(1)
    del scope, dense
    overwrite_freed_memory()
    assert [array.tolist() for array in arrays] == [list(range(1000))] * 2


class Meddler(os.PathLike):
    """Is stored as a path, so a walk calls it."""

    def __init__(self, action):
        self.action = action

    def __fspath__(self):
        self.action()
        return "path"


def refill(container):
    container.clear()
    fresh = {f"new {index}": [index] for index in range(100)}
    container.extend(fresh) if isinstance(container, list) else container.update(fresh)


@pytest.mark.parametrize("walk", [statekit.dumps, bind_probe.through_value])
@pytest.mark.parametrize("change", [lambda container: container.clear(), refill])
@pytest.mark.parametrize(
    "make",
    [
        lambda meddler: [[meddler, [1.5]], [2], "x" * 50],
        lambda meddler: {"a" * 50: {"deep": meddler}, "b": [2]},
        lambda meddler: {(meddler,): [1], "b": [2]},
    ],
)
def test_a_container_that_changes_during_a_walk_is_an_error(walk, change, make):
    container = make(Meddler(lambda: change(container)))
    with pytest.raises(statekit.Error, match="changed while it was being read"):
        walk(container)


def test_a_key_that_moves_during_a_walk_is_not_stored_twice():
    def move():
        table["first"] = table.pop("first")
        del table["last"]

    table = {"first": 1, "meddler": Meddler(move), "last": 2}
    with pytest.raises(statekit.EncodeError, match="changed while it was being read"):
        statekit.dumps(table)


def in_a_variable(nest):
    """The package's own module begins the walk, and the probe's assigns."""
    variable = statekit.Variable()
    runtime_probe.set_nest(variable, nest)
    return variable


@pytest.mark.parametrize(
    "hold", [lambda nest: nest, lambda nest: runtime_probe.Nest(next=nest), in_a_variable]
)
@pytest.mark.parametrize("walk", ["dumps", "repr", "compare"])
def test_a_field_cannot_be_assigned_under_a_walk_that_runs_python(walk, hold):
    scope, refusals = statekit.Scope(), []
    nest = runtime_probe.Nest([scope, statekit.Scope()])
    other = runtime_probe.Nest([statekit.Scope(), statekit.Scope()])
    other.scopes[0].create_var("v").set(["path"])
    unrelated = runtime_probe.Nest([scope])

    def assign():
        with pytest.raises(statekit.Error, match="being read") as refusal:
            nest.scopes = []
        refusals.append(refusal)
        unrelated.scopes = []

    scope.create_var("v").set([])
    scope.get_var("v").get().append(Meddler(assign))
    walks = {"dumps": statekit.dumps, "repr": repr, "compare": hold(other).__eq__}
    walks[walk](hold(nest))
    assert refusals
    assert (len(nest.scopes), len(unrelated.scopes)) == (2, 0)
    nest.scopes = []
    assert len(nest.scopes) == 0


def test_another_thread_may_change_what_is_being_dumped():
    holder = Holder()
    parts = [[], {}, set(), bytearray()]
    state = [holder, statekit.Scope(), *parts]
    done = threading.Event()
    pause = Meddler(lambda: done.wait(0))

    def change():
        step = 0
        while not done.is_set():
            step += 1
            parts[0][:] = [pause, [step] * (step % 7), str(step)][: step % 4]
            parts[1][step % 5] = (pause, 2**70 + step)
            parts[1].pop((step + 2) % 5, None)
            parts[2] ^= {pause, step % 3}
            parts[3][:] = bytes(step % 999)
            holder.items = [Item()] * (step % 3)
            state[1].create_var("v").set([pause, step])

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    thread = threading.Thread(target=change)
    thread.start()
    try:
        for _ in range(300):
            try:
                assert len(statekit.loads(statekit.dumps(state))) == 6
            except statekit.EncodeError as error:
                assert "changed while it was being read" in str(error)
    finally:
        done.set()
        thread.join()
        sys.setswitchinterval(interval)
    assert len(statekit.loads(statekit.dumps(state))) == 6
