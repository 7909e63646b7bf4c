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
subdir('public_api')
