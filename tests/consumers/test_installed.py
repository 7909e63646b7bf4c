"""`meson install`, then pkg-config and CMake, after the installation has been moved."""

import shlex
import shutil

import pytest
from consuming import CHECKOUT, COMPILER, JOB_DONE, OFFLINE, VERSION, attempt, headers_in, run

MAJOR, MINOR, _ = map(int, VERSION.split("."))


@pytest.fixture(scope="module")
def prefix(clone, tmp_path_factory):
    source, folder = clone(), tmp_path_factory.mktemp("prefix")
    options = [f"-D{name}=disabled" for name in ("tests", "examples", "benchmarks")]
    run("meson", "setup", "out", OFFLINE, f"--prefix={folder}/first", *options, cwd=source)
    run("meson", "install", "-C", "out", cwd=source)
    shutil.rmtree(source)
    return (folder / "first").rename(folder / "moved")


def pkg_config(prefix, *arguments):
    path = prefix / "share/pkgconfig"
    return shlex.split(run("pkg-config", *arguments, cwd=prefix, PKG_CONFIG_PATH=path))


def cmake(project, prefix, wanted):
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DWANTED={wanted}"]
    return attempt("cmake", "-B", "out", "-G", "Ninja", *options, cwd=project)


def test_pkg_config(project, prefix):
    assert headers_in(prefix / "include") == headers_in(CHECKOUT / "include")
    assert pkg_config(prefix, "--modversion", "statekit") == [VERSION]
    flags = pkg_config(prefix, "--cflags", "--libs", "statekit")
    assert "-pthread" in flags
    run(*COMPILER, "-std=c++20", "core.cpp", *flags, cwd=project)
    assert run("./a.out", cwd=project) == JOB_DONE
    with_formats = pkg_config(prefix, "--cflags", "--libs", "statekit-formats")
    assert {*flags, "-DSTATEKIT_HAS_MINIZIP=1", "-lz"} <= set(with_formats)


def test_cmake(project, prefix):
    for wanted in (f"{MAJOR}.{MINOR + 1}", f"{MAJOR + 1}", f"0...<{VERSION}"):
        assert "compatible" in cmake(project, prefix, wanted).stdout
    for wanted in ("", f"{VERSION};EXACT", f"0...{VERSION}", "0.1", f"{MAJOR}.{MINOR}"):
        result = cmake(project, prefix, wanted)
        assert result.returncode == 0, result.stdout
    assert "-lpthread" in (project / "out/build.ninja").read_text()
    run("cmake", "--build", "out", cwd=project)
    assert run("out/core", cwd=project) == JOB_DONE
    run("out/formats", cwd=project)
    run("out/compiled", cwd=project)
