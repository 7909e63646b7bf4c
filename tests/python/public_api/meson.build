# The first probe again, without pybind11's internals. test_bind_public_api.py reruns its tests.
pytest_depends += python.extension_module(
  'bind_probe',
  '../bind_probe.cpp',
  cpp_args: '-DSTATEKIT_PYBIND11_PUBLIC_API',
  dependencies: [statekit_python_dep, statekit_compiled_dep],
  build_by_default: false,
)
