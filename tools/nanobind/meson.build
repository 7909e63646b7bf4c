# `nanobind_dep`, for the tests and the benchmarks. nanobind comes from PyPI, as its sources.
nanobind_dep = dependency('', required: false)
if not python.found()
  subdir_done()
endif
found = run_command(python, '-c', 'import nanobind; print(nanobind.__path__[0])', check: false)
if found.returncode() != 0
  subdir_done()
endif
folder = found.stdout().strip()
nanobind_headers = declare_dependency(
  # As arguments, since the folder may be in the checkout's .venv, which Meson would refuse.
  compile_args: ['-isystem' + folder / 'include', '-isystem' + folder / 'ext/robin_map/include'],
  dependencies: python.dependency(include_type: 'system'),
)
nanobind_dep = declare_dependency(
  dependencies: nanobind_headers,
  link_with: static_library(
    'nanobind',
    folder / 'src/nb_combined.cpp',
    cpp_args: ['-w', '-fno-strict-aliasing'],
    gnu_symbol_visibility: 'hidden',
    dependencies: nanobind_headers,
    build_by_default: false,
  ),
)
