"""The demo and the README's example. tests/docs runs the rest of the manual."""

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


def test_the_readme_shows_a_whole_program(tmp_path):
    program = re.search(r"```cpp\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    assert program == (ROOT / "examples" / "readme.cpp").read_text()
    printed = subprocess.check_output([BUILD / "examples" / "readme"], cwd=tmp_path)
    assert printed.startswith(b"Optimizer(lr=0.001, step=7, schedule=Schedule.Constant")
