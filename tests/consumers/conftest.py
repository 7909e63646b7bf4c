"""Copies of statekit and of a consumer's project, outside the checkout."""

import shutil
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("consuming")

from consuming import BUILD, CHECKOUT, OPTIONS, run  # noqa: E402


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A git repository of the checkout as it is now, with what is not yet committed."""
    folder = tmp_path_factory.mktemp("repository")
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=no"]
    run("git", "init", cwd=folder)
    run("git", f"--git-dir={folder}/.git", "--work-tree=.", "add", "--all", cwd=CHECKOUT)
    run("git", *author, "commit", "--message=Snapshot", cwd=folder)
    run("git", "reset", "--hard", cwd=folder)
    return folder


@pytest.fixture(scope="session")
def clone(repository, tmp_path_factory):
    def make():
        folder = tmp_path_factory.mktemp("clone")
        run("git", "clone", repository, ".", cwd=folder)
        return folder

    return make


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(Path(__file__).parent / "project", tmp_path / "a project")


@pytest.fixture(scope="session")
def built_package(clone):
    """The folder to import from, after a build with Meson alone."""
    source = clone()
    run("meson", "setup", BUILD, "-Dpython=enabled", *OPTIONS, cwd=source)
    run("meson", "compile", "-C", BUILD, "package", cwd=source)
    return source / BUILD / "subprojects/statekit-python"


@pytest.fixture
def clean_python(tmp_path):
    """The interpreter of an environment with nothing in it."""
    run(sys.executable, "-m", "venv", "--without-pip", "environment", cwd=tmp_path)
    return tmp_path / "environment/bin/python"
