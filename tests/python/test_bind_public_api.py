"""The bindings without pybind11's internals, beside a package and a probe that use them."""

import os
import re
import subprocess
import sys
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


def test_one_header_uses_the_internals():
    root = HERE.parent.parent
    sources = [*root.glob("include/**/*.hpp"), *root.glob("python/src/*.[ch]pp")]
    # A caster is specialised in that namespace, as pybind11 documents.
    pattern = re.compile(r"(?<!namespace )\b(py|pybind11)::detail\b")
    users = [path.name for path in sources if pattern.search(path.read_text())]
    assert users == ["internals.hpp"]
