"""What mypy makes of a load's result."""

import os
import re
import subprocess
import sys

import statekit

# A line must give the error that its comment names, and no other line may give any.
PROGRAM = """
import abc, asyncio, functools
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, Optional
from typing_extensions import assert_type
from statekit import CheckpointManager, Document, load, load_document, loads

class Run:
    step: int

class Layer(abc.ABC):
    @abc.abstractmethod
    def forward(self) -> None: ...

assert_type(load("a", type=Run), Run)
assert_type(load("a", "numpy", type=Run, strict=True, select="run", rebuild=True), Run)
assert_type(load("a", type=dict[str, Run]), dict[str, Run])
assert_type(loads(b"", type=Run, check_types=True), Run)
assert_type(load_document("a", type=Run, device="cpu").content, Run)
assert_type(CheckpointManager("a").load(3, type=Run, tensors="numpy"), Run)
load("a", type=Run).steps  # attr-defined
load("a", type=Run, stricter=True)  # call-overload
loads(b"", type=Run, select="run")  # call-overload

async def as_written_for_the_first_release(
    hint: object, cls: type, options: dict[str, Any], pool: Executor
) -> Document:
    assert_type(load("a"), Any)
    assert_type(load("a", type=None), Any)
    assert_type(loads(b"", "numpy", None, True, False, None, None), Any)
    assert_type(load("a", type=hint), Any)
    assert_type(load("a", type=cls), Any)
    assert_type(load("a", **options), Any)
    assert_type(load_document("a").content, Any)
    load("a", type=Optional[Run]).step
    load("a", type=Run | None).step
    load("a", type=Layer).forward()
    table = load("a", type=dict)
    table["key"].anything
    (await asyncio.to_thread(load, "a", tensors="numpy")).anything
    pool.submit(load, "a", type=Run).result().step
    functools.partial(load, tensors="numpy")("a").anything
    [each.anything for each in map(load, ["a"])]
    reader: Callable[[bytes], Run] = loads
    content, metadata, format = load_document("a", type=Run)
    document = load_document("a", type=Run)
    document = load_document("b")
    return document if cls else Document(1, {}, "json")
"""


def test_a_load_has_the_type_that_it_is_given(tmp_path):
    (tmp_path / "use.py").write_text(PROGRAM)
    environment = {**os.environ, "MYPYPATH": os.path.dirname(statekit.__path__[0])}
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "use.py"]
    result = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
    )
    found = re.findall(r"^use.py:(\d+): error: .*\[([\w-]+)\]$", result.stdout, re.M)
    lines = enumerate(PROGRAM.splitlines(), 1)
    wanted = [(str(number), line.split("# ")[1]) for number, line in lines if "# " in line]
    assert list(dict.fromkeys(found)) == wanted, result.stdout + result.stderr
