"""statekit relies on the GIL, and keeps it on in a free-threaded build."""

import concurrent.futures
import copy
import os
import pickle
import subprocess
import sys
import sysconfig

import bind_probe
import numpy as np
import pytest

import statekit

free_threaded = pytest.mark.skipif(
    not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs a free-threaded CPython"
)


def run(script, **variables):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHON_GIL"}
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=inherited | variables, capture_output=True, text=True)


@free_threaded
def test_the_import_turns_the_gil_on():
    script = "import sys; before = sys._is_gil_enabled(); import statekit; "
    script += "print(before, sys._is_gil_enabled())"
    assert run(script).stdout == "False True\n"
    quiet = run(script, PYTHON_GIL="1")
    assert (quiet.stdout, quiet.stderr) == ("True True\n", "")


@free_threaded
@pytest.mark.parametrize("use", ["rank([1, 2])", "doubled(1)"])
def test_an_extension_that_declares_no_need_of_the_gil_gets_it_when_it_uses_statekit(use):
    script = f"""
import concurrent.futures, sys, threading, gilless_probe
before, together = sys._is_gil_enabled(), threading.Barrier(8)
def first_use(_):
    together.wait()
    return gilless_probe.{use}
print(before, set(concurrent.futures.ThreadPoolExecutor(8).map(first_use, range(8))))
print(sys._is_gil_enabled())
"""
    assert run(script).stdout == "False {2}\nTrue\n"


@free_threaded
@pytest.mark.parametrize(
    "script",
    [
        "import statekit",
        "import bind_probe",
        "import gilless_probe; gilless_probe.rank([1])",
        "import gilless_probe; gilless_probe.doubled(1)",
    ],
)
def test_it_refuses_to_run_where_the_gil_is_forced_off(script):
    assert "ImportError: statekit needs the GIL" in run(script, PYTHON_GIL="0").stderr


def test_threads_that_share_objects_see_each_write_whole(tmp_path):
    holder, scope, rows = bind_probe.Holder(), statekit.Scope(), {"rows": [[0] * 50]}

    def work(worker):
        for turn in range(150):
            holder.numbers = [worker] * (turn % 20 + 1)
            holder.items = [bind_probe.Item(worker)] * 3
            holder.tensors = {"w": np.full(2000, worker)}
            scope.var(f"v{turn % 5}").set([worker] * 10)
            rows["rows"][0] = [worker] * 50
            make = (copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it)))[turn % 2]
            seen = make(holder)
            assert len(set(seen.numbers)) == len({item.size for item in seen.items}) == 1
            assert len(set(seen.tensors["w"].numpy())) == 1
            assert len(set(statekit.asdict(holder)["numbers"])) == 1
            assert len(set(scope.var(f"v{turn % 5}").get())) == 1
            if turn % 10 == 0:
                statekit.save(tmp_path / "shared.sk", rows, durable=False)
                loaded = statekit.load(
                    tmp_path / "shared.sk", type=dict[str, list[list[int]]], check_types=True
                )
                assert len(set(loaded["rows"][0])) == 1
        return worker

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            assert list(pool.map(work, range(8))) == list(range(8))
    finally:
        sys.setswitchinterval(interval)
