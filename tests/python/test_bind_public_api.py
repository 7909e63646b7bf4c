"""The bindings without pybind11's internals, beside a package and a probe that use them."""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import bind_probe

HERE = Path(__file__).parent


def test_the_binding_tests_pass_on_the_public_api():
    folder = Path(bind_probe.__file__).parent / "public_api"
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(folder), *sys.path])}
    files = [HERE / f"test_{name}.py" for name in ("bind", "bind_edges", "bind_writes", "pickling")]
    code = (
        "import sys, bind_probe, pytest; assert not bind_probe.uses_internals;"
        "sys.exit(pytest.main(sys.argv[1:]))"
    )
    command = [sys.executable, "-c", code, "-q", "-k", "not own_stubs", *files]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def test_only_the_gated_headers_use_the_internals():
    root = HERE.parent.parent
    sources = [*root.glob("include/**/*.[hi]pp"), *root.glob("python/src/**/*.[ch]pp")]
    # A caster is specialised in that namespace, as pybind11 documents.
    pattern = re.compile(r"(?<!namespace )\b(py|pybind11)::detail\b")
    users = sorted(path for path in sources if pattern.search(path.read_text()))
    assert [path.stem for path in users] == ["array_view", "internals", "watching_loader"]
    assert all("#if STATEKIT_DETAIL_PYBIND11_INTERNALS" in path.read_text() for path in users)


def test_no_two_headers_of_the_package_define_one_class():
    """They share a namespace, and the linker would merge the classes' members without a word."""
    root = HERE.parent.parent
    headers = [*root.glob("include/statekit/python/**/*.hpp"), *root.glob("python/src/**/*.hpp")]
    pattern = re.compile(r"^(?:class|struct) (\w+)(?: final| :| \{)", re.M)
    names = Counter(name for path in headers for name in set(pattern.findall(path.read_text())))
    # Each backend has this one in a namespace of its own.
    assert [name for name, count in names.items() if count > 1] == ["Class"]
