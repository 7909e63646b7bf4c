"""Forking, spawning and exiting, each in an interpreter of its own."""

import os
import subprocess
import sys

import pytest

PRELUDE = """
import atexit, dataclasses, multiprocessing, os, sys, threading, time
import numpy as np
import statekit

@dataclasses.dataclass
class Point:
    x: int

def keep_busy(action):
    began = threading.Event()
    def repeat():
        while True:
            action()
            began.set()
    threading.Thread(target=repeat, daemon=True).start()
    began.wait()

BIG = {"w": np.zeros(1 << 21)}
"""


def run(tmp_path, code):
    (tmp_path / "script.py").write_text(PRELUDE + code)
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "script.py"]
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    environment = {**os.environ, "PYTHONPATH": paths}
    result = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_children_have_ids_of_their_own(tmp_path, method):
    code = f"""
def report():
    line = f"{{statekit.Property().id()}} {{statekit.ParamValue().clone().cloned_index}}\\n"
    os.write(1, line.encode())

if __name__ == "__main__":
    report()
    for _ in range(2):
        child = multiprocessing.get_context("{method}").Process(target=report)
        child.start()
        child.join()
    report()
"""
    assert len(set(run(tmp_path, code).split())) == 8


def test_a_child_forked_while_threads_are_at_work_can_do_the_same_work(tmp_path):
    code = """
import gc
scope = statekit.Scope()
statekit.save("big.sk", BIG, durable=False)
points = statekit.dumps([Point(1)] * 20)
statekit.register(Point)
actions = [
    lambda: statekit.load("big.sk"),
    lambda: statekit.save(f"{os.getpid()}.sk", BIG, durable=False),
    lambda: scope.create_var("v").set(statekit.loads(points)),
    lambda: statekit.dumps(scope),
]
for action in actions:
    keep_busy(action)
for _ in range(5):
    if os.fork() == 0:
        for action in actions:
            action()
        os._exit(0)
    print(os.wait()[1])
"""
    assert run(tmp_path, code).split() == ["0"] * 5


def test_a_child_forked_during_a_load_collects_garbage(tmp_path):
    code = """
import gc
inside, forked = threading.Event(), threading.Event()

@dataclasses.dataclass
class Slow:
    def __post_init__(self):
        inside.set()
        forked.wait()

data = statekit.dumps(statekit.Record("Slow", {}))
threading.Thread(target=lambda: statekit.loads(data, type=Slow)).start()
inside.wait()
if os.fork() == 0:
    os._exit(gc.isenabled())
print(gc.isenabled(), os.waitstatus_to_exitcode(os.wait()[1]))
forked.set()
"""
    assert run(tmp_path, code) == "False 1\n"


@pytest.mark.parametrize(
    "action",
    [
        "statekit.dumps(BIG)",
        "statekit.Tensor(BIG['w']).clone()",
        "statekit.save('big.sk', BIG, durable=False)",
        "statekit.loads(data, type=list[Point])",
    ],
)
def test_the_interpreter_exits_while_a_daemon_thread_is_at_work(tmp_path, action):
    code = f"""
data = statekit.dumps([Point(x) for x in range(100)])

class Lingering:  # Gives the thread time to notice that the interpreter is exiting.
    def __del__(self, sleep=time.sleep, write=os.write):
        sleep(0.2)
        write(1, b"done")

sys.modules["lingering"] = Lingering()
keep_busy(lambda: {action})
"""
    assert run(tmp_path, code) == "done"


def test_long_chains_and_deep_values_fit_a_small_stack(tmp_path):
    code = """
def in_scope(content):
    scope = statekit.Scope()
    scope.create_var("v").set(content)
    return scope

def nested(levels, make, inner):
    for _ in range(levels):
        inner = make(inner)
    return inner

def work():
    for make in in_scope, statekit.Variable, lambda inner: statekit.Tensor(inner.numpy()):
        nested(10_000, make, statekit.Tensor([1]))
    print(all("<table" in scope._repr_html_() for scope in deep))

record = lambda inner: statekit.Record("R", {"x": inner})
deep = [in_scope(nested(levels, record, 0)) for levels in (150, 180, 210, 250)]
threading.stack_size(512 << 10)
threading.Thread(target=work).start()
"""
    assert run(tmp_path, code) == "True\n"


def test_the_interpreter_exits_while_cpp_holds_its_objects(tmp_path):
    code = """
import bind_probe, runtime_probe
runtime_probe.static_scope().create_var("v").set([BIG, Point(1), print, statekit.ParamValue()])
holder = bind_probe.Holder(items=[bind_probe.Item()], tensors=BIG)
holder.next = holder
frozen, view = holder.items[0], statekit.Tensor(BIG["w"]).__dlpack__()
atexit.register(lambda: print(len(statekit.loads(statekit.dumps(frozen)).name)))
"""
    assert run(tmp_path, code) == "4\n"
