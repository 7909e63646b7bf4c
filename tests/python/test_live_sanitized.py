"""The tests of live containers and trampolines again, with pybind11's internals and under ASan."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import live_probe


def test_they_pass_on_the_sanitized_probe():
    folder = Path(live_probe.__file__).parent / "sanitized"
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(folder), *sys.path]),
        "LD_PRELOAD": (folder / "preload").read_text().strip(),
        "ASAN_OPTIONS": "detect_leaks=0",  # Python frees little at exit.
        "PYTHONMALLOC": "default" if sysconfig.get_config_var("Py_GIL_DISABLED") else "malloc",
    }
    names = ("live", "live_machine", "trampolines")
    code = (
        "import sys, live_probe, pytest; assert 'sanitized' in live_probe.__file__;"
        "sys.exit(pytest.main(sys.argv[1:]))"
    )
    command = [sys.executable, "-c", code, "-qs"]
    command += [Path(__file__).with_name(f"test_{name}.py") for name in names]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
