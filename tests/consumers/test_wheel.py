"""The wheel of `./dev wheel`, on a machine that has nothing else, and beside other C++ code."""

import email
import os
import re
import shutil
import sys
import sysconfig
import zipfile
from pathlib import Path

import pybind11
import pytest
from consuming import CHECKOUT, VERSION, build_extension, check_installation, run

pytestmark = pytest.mark.skipif(
    not shutil.which("micromamba") or sysconfig.get_platform() != "linux-x86_64",
    reason="the wheel is built on x86-64, with micromamba",
)

PYTHON = sysconfig.get_python_version() + sys.abiflags
# The checkout's own, so that the toolchain is installed once, and ccache serves the next run.
BUILD_DIR = Path(os.environ.get("BUILD_DIR", CHECKOUT / "build"))
TOOLCHAINS = BUILD_DIR / "toolchains"


@pytest.fixture(scope="module")
def wheel(clone):
    source = clone()
    run("./dev", "wheel", PYTHON, cwd=source, BUILD_DIR=BUILD_DIR)
    (wheel,) = source.glob(f"dist/statekit-{VERSION}-*-manylinux_2_28_x86_64.whl")
    assert set(os.listdir(wheel.parent)) == {wheel.name, f"statekit-{VERSION}.tar.gz"}
    return wheel


@pytest.fixture(scope="module")
def unpacked(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


def test_it_installs_and_runs_with_no_program_on_the_path(wheel, clean_python, project, tmp_path):
    nothing = tmp_path / "nothing"
    nothing.mkdir()
    pip = [sys.executable, "-m", "pip", "--python", clean_python]
    pins = f"--constraint={CHECKOUT}/requirements/build.txt"
    run(*pip, "install", "--no-compile", pins, wheel, cwd=project, PATH=nothing)
    check_installation(clean_python, project, "a.safetensors", "a.pt", PATH=nothing)


def test_it_has_every_format_on_the_oldest_system(unpacked, project):
    libraries = TOOLCHAINS / "wheel-gcc/x86_64-conda-linux-gnu/sysroot/lib64"
    runtime = TOOLCHAINS / "wheel-runtime/lib/libstdc++.so.6.0.24"
    python = TOOLCHAINS / f"wheel-python{PYTHON}/bin/python"
    folders = f"{libraries}:{python.parents[1]}/lib"
    loader = [libraries / "ld-linux-x86-64.so.2", "--inhibit-cache", "--library-path", folders]
    code = "exec(open('every_format.py').read()); print(open('/proc/self/maps').read())"
    # Without the preload, the interpreter would bring conda-forge's newest libstdc++.
    variables = {"PYTHONPATH": unpacked, "LD_PRELOAD": runtime, "LD_BIND_NOW": 1, "PYTHON_GIL": 1}
    samples = CHECKOUT / "tests/formats/data"
    output = run(*loader, python, "-B", "-c", code, samples, cwd=project, PATH="", **variables)

    table = (CHECKOUT / "include/statekit/formats/catalog/format_table.ipp").read_text()
    formats = re.findall(r'\.name = "(.+?)"', table)
    assert "onnx" in formats
    assert set(formats) <= set(output.splitlines()[0].split())
    mapped = set(re.findall(r"/(lib(?:c[-.]|stdc\+\+)\S*)$", output, re.M))
    assert mapped == {"libc-2.28.so", runtime.name}


def test_it_needs_only_the_systems_runtimes_and_exports_one_function(unpacked):
    (native,) = unpacked.rglob("*.so*")
    headers = run("readelf", "--dynamic", "--sections", "--wide", native, cwd=unpacked)
    needed = set(re.findall(r"\(NEEDED\).*\[(.+)\.so", headers))
    glibc = {"ld-linux-x86-64", "libc", "libdl", "libm", "libpthread", "librt"}
    assert needed - glibc == {"libgcc_s", "libstdc++"}
    assert not re.findall(r"RPATH|RUNPATH|\.symtab|\.debug_\w+", headers)

    symbols = [line.split()[-2:] for line in run("nm", "-Dg", native, cwd=unpacked).splitlines()]
    assert [name for kind, name in symbols if kind not in "Uw"] == ["PyInit__native"]
    wanted = [name for kind, name in symbols if kind == "U"]
    assert [name for name in wanted if not re.search(r"^_?Py|@(GLIBC|CXXABI|GCC)", name)] == []


def test_it_names_no_folder_of_the_build(wheel, unpacked):
    folders = [os.fsencode(folder) for folder in (BUILD_DIR, wheel.parents[1], sys.prefix)]
    for path in filter(Path.is_file, unpacked.rglob("*")):
        content = path.read_bytes()
        assert not any(folder in content for folder in folders), path


def test_it_has_its_extras_and_the_notices_of_its_libraries(unpacked):
    info = unpacked / f"statekit-{VERSION}.dist-info"
    metadata = email.message_from_bytes((info / "METADATA").read_bytes())
    assert set(metadata.get_all("Provides-Extra")) == {"lightning", "remote", "torch"}
    for library, words in {
        "libstdc++": "GCC RUNTIME LIBRARY EXCEPTION",
        "nlohmann_json": "Niels Lohmann",
        "protozero": "Mapbox",
        "pybind11": "Wenzel Jakob",
        "zlib": "Mark Adler",
    }.items():
        assert words in (info / f"licenses/bundled/{library}.txt").read_text()


def test_an_extension_from_the_systems_compiler_exchanges_all(unpacked, project):
    # The wheel has NDEBUG and no assertions, and this has the opposite.
    options = ["-D_GLIBCXX_ASSERTIONS"]
    build_extension(project, unpacked / "statekit/include", "exchange", options=options)
    code = "import statekit, use_exchange"  # The later module's translators of errors come first.
    output = run(sys.executable, "-B", "-Werror", "-c", code, cwd=project, PYTHONPATH=unpacked)
    assert output == f"exchanged with pybind11 3.{pybind11.version_info[1]}\n"


WITH_TORCH = """
import pytest
statekit.save("a.pt", {"w": torch.arange(3.0)})
assert torch.equal(torch.load("a.pt")["w"], statekit.load("a.pt", tensors="torch")["w"])
with pytest.raises(RuntimeError, match="invalid for input of size 3"):
    torch.ones(3).view(2)
with pytest.raises(FileNotFoundError):
    statekit.load("missing.pt")
print(statekit.__file__)
"""


@pytest.mark.parametrize("order", ["torch, statekit", "statekit, torch"])
def test_it_lives_beside_torch(unpacked, tmp_path, order):
    python = CHECKOUT / ".venv-interop/bin/python"
    if not python.exists():
        pytest.skip("./dev interop has not installed torch")
    output = run(
        python, "-B", "-c", f"import {order}{WITH_TORCH}", cwd=tmp_path, PYTHONPATH=unpacked
    )
    assert output.endswith(f"{unpacked}/statekit/__init__.py\n")
