"""An extension from other headers than the package is refused. One from another pybind11 works."""

import shutil
import sys

import pybind11
import pytest
from consuming import CHECKOUT, attempt, build_extension, run

RELEASE = "c39a97f"
REFUSAL = "ImportError: this module was built for"

# Nothing here makes the module meet the package before it is called.
LAZY = """
#include <statekit/python.hpp>
#include "run.hpp"
namespace sk = statekit;
PYBIND11_MODULE(extension, module) {
  module.def("bind", [module] { sk::python::bind<Run>(module); });
  module.def("value", [](const sk::Value& value) { return value; });
  module.def("tensor", [](const sk::Tensor& tensor) { return tensor.numel(); });
  module.def("scope", [](const sk::Scope&) {});
  module.def("pointer", [](const std::shared_ptr<sk::ParamValue>&) {});
  module.def("made", [] { return sk::Property(); });
  module.def("constant", [] { return std::make_shared<const sk::Property>(); });
}
"""


def check_refused(code, project, package):
    result = attempt(sys.executable, "-c", code, cwd=project, PYTHONPATH=package)
    assert (result.returncode, REFUSAL in result.stdout) == (1, True), f"{code}: {result.stdout}"


def test_one_built_from_the_release_is_refused(built_package, project):
    archive = project / "release.tar"
    if attempt("git", "archive", "-o", archive, RELEASE, "include", cwd=CHECKOUT).returncode != 0:
        pytest.skip("this checkout has no history")
    run("tar", "xf", archive, cwd=project)
    build_extension(project, project / "include")
    check_refused("import extension", project, built_package)


def test_one_built_from_edited_headers_is_refused(built_package, project):
    include = shutil.copytree(CHECKOUT / "include", project / "include")
    writer = include / "statekit/binary/write/draft.hpp"
    text = writer.read_text()
    assert text.count("  char* at_;\n") == 1
    writer.write_text(text.replace("  char* at_;\n", "  bool added_ = false;\n  char* at_;\n"))
    (project / "extension.cpp").write_text(LAZY)
    build_extension(project, include)
    for call in (
        "bind()",
        "value(statekit.Record('A'))",
        "tensor(statekit.Tensor([1]))",
        "scope(statekit.Scope())",
        "pointer(statekit.ParamValue())",
        "made()",
        "constant()",
    ):
        check_refused(f"import statekit, extension; extension.{call}", project, built_package)


def test_one_built_with_another_pybind11_exchanges_all(built_package, project):
    assert not pybind11.__version__.startswith("3.0.")
    run(sys.executable, "-m", "pip", "install", "--target=older", "pybind11==3.0.0", cwd=project)
    build_extension(project, CHECKOUT / "include", "exchange", project / "older/pybind11/include")
    output = run(
        sys.executable, "-Werror", "use_exchange.py", cwd=project, PYTHONPATH=built_package
    )
    assert output == "exchanged with pybind11 3.0\n"
