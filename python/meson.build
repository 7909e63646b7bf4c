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

# The parent project defines this. Built on its own, this one needs statekit's headers installed.
statekit_python_dep = dependency('statekit-python', required: false, allow_fallback: false)
if not statekit_python_dep.found()
  statekit_python_dep = declare_dependency(
    dependencies: [
      dependency('statekit'),
      dependency('pybind11', version: '>=3', include_type: 'system'),
      python.dependency(include_type: 'system'),
    ],
  )
  meson.override_dependency('statekit-python', statekit_python_dep)
endif

# Without the parent project, the formats' libraries are whichever the system has.
statekit_formats_dep = dependency('statekit-formats', required: false, allow_fallback: false)
if not statekit_formats_dep.found()
  minizip = dependency('minizip', required: false, include_type: 'system')
  statekit_formats_dep = declare_dependency(
    dependencies: minizip.found() ? [minizip, dependency('zlib')] : [],
    compile_args: '-DSTATEKIT_HAS_MINIZIP=@0@'.format(minizip.found().to_int()),
  )
endif

native_sources = files(
  'src/converter.cpp',
  'src/formats.cpp',
  'src/module.cpp',
  'src/runtime.cpp',
  'src/state.cpp',
  'src/tensor.cpp',
)
subdir('statekit')
