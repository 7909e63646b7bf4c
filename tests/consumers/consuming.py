"""What the consumer tests share."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pybind11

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


def check_installation(python, project, *files, **variables):
    """The same after pip, which must have installed all of the package and nothing else."""
    (record,) = python.parents[1].glob(f"lib/*/site-packages/statekit-{VERSION}.dist-info/RECORD")
    names = {line.split(",")[0] for line in record.read_text().splitlines()}
    names.remove("../../../bin/statekit")
    sources = [path for path in (CHECKOUT / "python").rglob("*") if path.suffix in (".py", ".pyi")]
    expected = {str(path.relative_to(CHECKOUT / "python")) for path in sources}
    assert {"statekit/py.typed", *expected} <= names
    assert not any("__pycache__" in name for name in names)
    assert {name.split("/")[0] for name in names} == {"statekit", record.parent.name}

    check_package(python, project, *files, **variables)
    command = python.parent / "statekit"
    assert run(command, "--version", cwd=project, **variables) == f"statekit {VERSION}\n"
    assert "weight" in run(command, "inspect", "run.sk", cwd=project, **variables)


def build_extension(project, include, name="extension", binding=None, options=()):
    folders = [include, binding or pybind11.get_include(), sysconfig.get_path("include")]
    flags = ["-std=c++20", "-shared", "-fPIC", *options, *(f"-I{folder}" for folder in folders)]
    run(*COMPILER, *flags, f"{name}.cpp", "-o", f"{name}.so", cwd=project)
