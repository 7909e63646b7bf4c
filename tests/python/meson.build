pytest_depends += python.extension_module(
  'tensor_probe',
  'tensor_probe.cpp',
  dependencies: statekit_python_dep,
  build_by_default: false,
)
