# nanobind comes from PyPI, as its sources. Nothing here uses pybind11, and only the comparison of
# pickles imports the package.
if not nanobind_dep.found()
  warning('nanobind was not found, so its adaptor is not tested')
  subdir_done()
endif

plans = python.extension_module(
  'plans',
  'plans.cpp',
  dependencies: [nanobind_dep, statekit_compiled_dep],
  build_by_default: false,
)

nanobind_env = environment({'STATEKIT_BUILD_DIR': meson.project_build_root()})
nanobind_env.prepend(
  'PYTHONPATH',
  meson.current_build_dir(),
  meson.global_build_root() / 'subprojects/statekit-python',
  meson.project_build_root() / 'tests/python',
)
test(
  'nanobind',
  python,
  args: ['-m', 'pytest', meson.current_source_dir()],
  env: nanobind_env,
  depends: [plans, python_project.get_variable('package_targets'), pytest_depends],
  timeout: 600,
)
