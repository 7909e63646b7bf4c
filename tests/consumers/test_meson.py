"""The headers as they are, a Meson wrap, and a build with Meson alone."""

import json
import re
import sys

from consuming import COMPILER, JOB_DONE, OFFLINE, attempt, check_package, run

FOUND_PYTHON = re.compile(r"(Program|[Dd]ependency) (python|pybind11).* found: YES")


def configure_with_wrap(project, repository, uses):
    (project / "subprojects").mkdir()
    (project / "subprojects/statekit.wrap").write_text(
        f"[wrap-git]\nurl = {repository.as_uri()}\nrevision = HEAD\n"
        "[provide]\n"
        "dependency_names = statekit, statekit-compiled, statekit-formats, statekit-python\n"
    )
    run("meson", "subprojects", "download", "statekit", cwd=project)
    forced = "--force-fallback-for=statekit"  # In case this machine has it installed.
    return run("meson", "setup", "out", OFFLINE, forced, f"-Duses={uses}", cwd=project)


def introspect(project, topic):
    return json.loads(run("meson", "introspect", "out", topic, cwd=project))


def check_adds_nothing(project, log, own_target):
    built = [item["name"] for item in introspect(project, "--targets") if item["build_by_default"]]
    assert built == [own_target]
    assert introspect(project, "--installed") == {}
    assert not FOUND_PYTHON.search(log)


def test_bare_headers(project, repository):
    run(*COMPILER, "-std=c++20", "-I", repository / "include", "core.cpp", cwd=project)
    assert run("./a.out", cwd=project) == JOB_DONE


def test_bare_headers_with_the_compiled_part(project, repository):
    (project / "part.cpp").write_text("#include <statekit/implementation.hpp>\n")
    command = [*COMPILER, "-std=c++20", "-DSTATEKIT_COMPILED", "-I", repository / "include"]
    run(*command, "-c", "core.cpp", "part.cpp", cwd=project)
    assert "undefined" in attempt(*COMPILER, "core.o", cwd=project).stdout
    # Two libraries of one program may each bring the part.
    run(*COMPILER, "core.o", "part.o", "part.o", cwd=project)
    assert run("./a.out", cwd=project) == JOB_DONE


def test_an_older_standard_is_told_first_what_to_do(project, repository):
    flags = ["-std=c++17", "-Wfatal-errors", "-fsyntax-only", "-I", repository / "include"]
    assert "compile with -std=c++20" in attempt(*COMPILER, *flags, "core.cpp", cwd=project).stdout


def test_wrap(project, repository):
    check_adds_nothing(project, configure_with_wrap(project, repository, "core"), "core")
    run("meson", "compile", "-C", "out", cwd=project)
    assert run("out/core", cwd=project) == JOB_DONE


def test_wrap_with_formats(project, repository):
    check_adds_nothing(project, configure_with_wrap(project, repository, "formats"), "formats")
    run("meson", "compile", "-C", "out", cwd=project)
    run("out/formats", cwd=project)


def test_wrap_with_an_extension(project, repository, built_package):
    assert FOUND_PYTHON.search(configure_with_wrap(project, repository, "python"))
    modules = [item for item in introspect(project, "--targets") if item["type"] == "shared module"]
    targets = {item["name"].split(".")[0]: item for item in modules}
    assert targets["_native"]["installed"]
    # The package takes minutes to compile, so the one that is built already stands in.
    run("ninja", "-C", "out", targets["extension"]["name"] + ".so", cwd=project)
    code = (
        "import pickle, extension, statekit\n"
        "statekit.save('run.sk', extension.sample_run())\n"
        "run = pickle.loads(pickle.dumps(statekit.load('run.sk')))\n"
        "print(type(run) is extension.Run, run.step, run.weight.numpy().tolist())"
    )
    output = run(sys.executable, "-c", code, cwd=project, PYTHONPATH=f"{built_package}:out")
    assert output == "True 7 [1.0, 2.0, 3.0]\n"


def test_import_from_the_build(project, built_package):
    check_package(sys.executable, project, "a.safetensors", "a.pt", PYTHONPATH=built_package)
