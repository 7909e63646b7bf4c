# The extensions that bind the contestants' classes and operators. nanobind comes from PyPI, as its sources.
if not python.found()
  subdir_done()
endif
foreach name : ['pybind11_peer', 'statekit_operators']
  python.extension_module(name, name + '.cpp', dependencies: [statekit_python_dep, statekit_compiled_dep])
endforeach

nanobind = run_command(python, '-c', 'import nanobind; print(nanobind.__path__[0])', check: false)
if nanobind.returncode() != 0 # Then only what needs it is left out.
  subdir_done()
endif
folder = nanobind.stdout().strip()
nanobind_dep = declare_dependency(
  # As arguments, since the folder may be in the checkout's .venv, which Meson would refuse.
  compile_args: ['-isystem' + folder / 'include', '-isystem' + folder / 'ext/robin_map/include'],
  dependencies: python.dependency(include_type: 'system'),
)
python.extension_module(
  'nanobind_peer',
  'nanobind_peer.cpp',
  dependencies: nanobind_dep,
  link_with: static_library(
    'nanobind',
    folder / 'src/nb_combined.cpp',
    cpp_args: ['-w', '-fno-strict-aliasing'],
    gnu_symbol_visibility: 'hidden',
    dependencies: nanobind_dep,
  ),
)
