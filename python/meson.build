# The `statekit` package. In the build tree it is importable from this project's build folder.
project(
  'statekit-python',
  'cpp',
  meson_version: '>=1.3.0',
  default_options: ['cpp_std=c++20', 'warning_level=2'],
)

fs = import('fs')
python = import('python').find_installation(pure: false)
add_project_arguments('-Wconversion', language: 'cpp')

# The parent project defines these three. Built on its own, this one needs statekit installed.
statekit_dep = dependency('statekit')
statekit_compiled_dep = dependency('statekit-compiled', required: false, allow_fallback: false)
if not statekit_compiled_dep.found()
  statekit_compiled_dep = dependency('statekit-formats') # The header-only form serves as well.
endif
statekit_python_dep = dependency('statekit-python', required: false, allow_fallback: false)
if not statekit_python_dep.found()
  statekit_python_dep = declare_dependency(
    dependencies: [
      statekit_dep,
      dependency('pybind11', version: '>=3', include_type: 'system'),
      python.dependency(include_type: 'system'),
    ],
  )
  meson.override_dependency('statekit-python', statekit_python_dep)
endif

native_sources = files(
  'src/background.cpp',
  'src/converter.cpp',
  'src/formats.cpp',
  'src/inspection.cpp',
  'src/module.cpp',
  'src/operators.cpp',
  'src/runtime.cpp',
  'src/state.cpp',
  'src/state_dict.cpp',
  'src/tensor.cpp',
)
native_includes = include_directories('src')
subdir('statekit')

# `statekit.get_include()` is a folder beside the extension: a link here, a copy once installed.
include_dir = statekit_dep.get_variable('includedir')
run_command('ln', '-sfn', include_dir, meson.current_build_dir() / 'statekit/include', check: true)
install_subdir(
  include_dir / 'statekit',
  install_dir: python.get_install_dir() / 'statekit/include',
  install_tag: 'python-runtime',
)
