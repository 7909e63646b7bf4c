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

if eigen.found()
  pytest_depends += python.extension_module(
    'eigen_probe',
    'eigen_probe.cpp',
    dependencies: [statekit_python_dep, statekit_compiled_dep, eigen],
    build_by_default: false,
  )
endif

# Link-time optimisation merges and renames symbols, which sharing types between modules must survive.
foreach name : ['bind_probe', 'def_probe', 'derived_probe', 'edge_probe', 'runtime_probe']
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
pytest_depends += shared_module('counting_new', 'counting_new.cpp', build_by_default: false)
subdir('public_api')
subdir('sanitized')

pybind11_folder = run_command(python, '-c', 'import pybind11; print(pybind11.get_include())', check: false)
if pybind11_folder.returncode() == 0
  test(
    'def_compile_errors',
    find_program('../reflect/expect_errors.sh'),
    args: [
      files('def_mistakes.cpp.in'),
      cpp.cmd_array(),
      ['-DSTATEKIT_COMPILED', '-I', meson.project_source_root() / 'include'],
      ['-isystem', python.get_path('include'), '-isystem', pybind11_folder.stdout().strip()],
    ],
    timeout: 300,
  )
endif
