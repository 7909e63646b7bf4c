if python.get_variable('Py_GIL_DISABLED', 0) == 1
  pytest_depends += python.extension_module(
    'gilless_probe',
    'gilless_probe.cpp',
    dependencies: [statekit_python_dep, statekit_compiled_dep],
    build_by_default: false,
  )
endif

pytest_depends += python.extension_module(
  'tensor_probe',
  'tensor_probe.cpp',
  dependencies: [statekit_python_dep, statekit_compiled_dep],
  build_by_default: false,
)

# Link-time optimisation merges and renames symbols, which sharing types between modules must survive.
foreach name : ['bind_probe', 'derived_probe', 'edge_probe', 'runtime_probe']
  pytest_depends += python.extension_module(
    name,
    name + '.cpp',
    dependencies: [statekit_python_dep, statekit_compiled_dep],
    override_options: name == 'derived_probe' ? ['b_lto=true'] : [],
    build_by_default: false,
  )
endforeach

# This one does without pybind11's internals. test_live_sanitized.py reruns its tests with them.
pytest_depends += python.extension_module(
  'live_probe',
  'live_probe.cpp',
  cpp_args: '-DSTATEKIT_PYBIND11_PUBLIC_API',
  dependencies: [statekit_python_dep, statekit_compiled_dep],
  build_by_default: false,
)
subdir('public_api')
subdir('sanitized')
