"""What the consumer tests share."""

import os
import re
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
COMPILER = os.environ.get("CXX", "c++").split()
VERSION = ".".join(
    re.findall(
        r"#define STATEKIT_VERSION_\w+ (\d+)",
        (CHECKOUT / "include/statekit/core/version.hpp").read_text(),
    )
)
JOB_DONE = f"{VERSION} step 7\n"

# No test may reach a wrap's host.
OFFLINE = "--wrap-mode=nodownload"
# With the options and the build folder of `./dev test`, ccache has the package's objects already.
BUILD = "build/dev"
OPTIONS = [OFFLINE, "-Db_ndebug=false", *os.environ.get("STATEKIT_SETUP_ARGS", "").split()]


def attempt(*command, cwd, **variables):
    """Runs the command where nothing leads back to the checkout."""
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=inherited | {name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def run(*command, cwd, **variables):
    """The output of a command that must succeed."""
    result = attempt(*command, cwd=cwd, **variables)
    assert result.returncode == 0, result.stdout
    return result.stdout


def headers_in(folder):
    found = {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.[hi]pp")}
    assert Path("statekit/statekit.hpp") in found
    return found


def check_package(python, project, *files, **variables):
    """Runs the main job with that Python, and compares the package's headers with ours."""
    assert run(python, "job.py", *files, cwd=project, **variables) == JOB_DONE
    code = "import statekit; print(statekit.get_include(), end='')"
    include = Path(run(python, "-c", code, cwd=project, **variables))
    assert not include.resolve().is_relative_to(CHECKOUT)
    assert headers_in(include) == headers_in(CHECKOUT / "include")
