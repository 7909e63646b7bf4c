"""The demo and the README's example."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["STATEKIT_BUILD_DIR"])


def test_a_run_resumed_through_python_is_bit_identical():
    command = [sys.executable, ROOT / "examples" / "demo.py", BUILD]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "steps 400 to 1000" in output
    assert "Schedule.Cosine" in output
    assert "bit-identical" in output


def test_the_readme_shows_code_that_runs(tmp_path, monkeypatch):
    blocks = dict(
        re.findall(r"```(cpp|python)\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[::-1]
    )
    assert blocks["cpp"] in (ROOT / "examples" / "readme.cpp").read_text()
    monkeypatch.chdir(tmp_path)
    printed = subprocess.run(
        [BUILD / "examples" / "readme"], check=True, capture_output=True
    ).stdout
    assert printed.startswith(b"Optimizer(lr=0.001, step=7, schedule=Schedule.Constant")
    # In a process of its own, as this one may have bound another class named Optimizer.
    script = blocks["python"] + 'print(statekit.load("run.sk").step)'
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "8\n"
