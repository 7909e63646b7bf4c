"""pip, into a clean environment: from an sdist and a git URL. test_wheel.py has the wheel."""

import sys

from consuming import BUILD, CHECKOUT, OPTIONS, VERSION, attempt, check_installation, run

PINS = CHECKOUT / "requirements/build.txt"
SETTINGS = [f"-Cbuild-dir={BUILD}", *(f"-Csetup-args={option}" for option in OPTIONS)]


def pip(*arguments, cwd, **variables):
    pins = {"PIP_CONSTRAINT": PINS, "PIP_BUILD_CONSTRAINT": PINS}
    run(sys.executable, "-m", "pip", *arguments, cwd=cwd, **pins, **variables)


def install(python, *arguments, **variables):
    pip("--python", python, "install", "--no-compile", *arguments, cwd=python.parent, **variables)


def test_sdist(clone, clean_python, project, tmp_path):
    # This configures with only what pyproject.toml asks for, and not the pybind11 of `./dev`.
    command = [sys.executable, "-m", "build", "--sdist", "--outdir", tmp_path, *SETTINGS]
    run(*command, cwd=clone(), PKG_CONFIG_PATH="")
    install(clean_python, *SETTINGS, tmp_path / f"statekit-{VERSION}.tar.gz")
    check_installation(clean_python, project, "a.safetensors", "a.pt")


def test_git_url_on_a_machine_without_the_libraries(repository, clean_python, project, tmp_path):
    # Neither of the tools by which Meson looks for nlohmann_json can find it. zlib needs neither.
    hidden = {"PKG_CONFIG_LIBDIR": tmp_path, "CMAKE": "false"}
    install(clean_python, *SETTINGS, f"git+{repository.as_uri()}", **hidden)
    check_installation(clean_python, project, "a.pkl", "a.pt")
    name = "a.safetensors"
    last_line = attempt(clean_python, "job.py", name, cwd=project).stdout.splitlines()[-1]
    assert "EncodeError" in last_line
    assert "install nlohmann-json3-dev" in last_line
    assert not (project / name).exists()
