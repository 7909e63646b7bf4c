project(
  'statekit',
  'cpp',
  version: run_command(
    'awk',
    '/^#define STATEKIT_VERSION_/ { printf "%s%s", dot, $3; dot = "." }',
    files('include/statekit/core/version.hpp'),
    check: true,
  ).stdout(),
  meson_version: '>=1.3.0',
  default_options: ['cpp_std=c++20', 'warning_level=2', 'pkgconfig.relocatable=true'],
)

cpp = meson.get_compiler('cpp')
fs = import('fs')
add_project_arguments('-Wconversion', language: 'cpp')

include_dir = meson.project_source_root() / 'include'
statekit_dep = declare_dependency(
  include_directories: 'include',
  dependencies: dependency('threads'), # Before glibc 2.34 they are a library of their own.
  variables: {'includedir': include_dir},
)
meson.override_dependency('statekit', statekit_dep)

# Left on auto, `formats` takes what the system has; enabled, it gets the rest from wraps.
formats = get_option('formats')
if formats.allowed() and cpp.has_header('protozero/pbf_reader.hpp')
  protozero = declare_dependency() # It installs no pkg-config file.
else
  protozero = dependency('protozero', required: formats, include_type: 'system')
endif
from_wrap = ['default_library=static', 'werror=false'] # So that a wheel needs no other library.
zlib = dependency('zlib', required: formats, default_options: from_wrap, include_type: 'system')
json = dependency('nlohmann_json', required: formats, include_type: 'system')
format_modules = (json.found() ? ['nlohmann_json'] : []) + (zlib.found() ? ['zlib'] : [])
format_flags = [
  '-DSTATEKIT_HAS_JSON=@0@'.format(json.found().to_int()),
  '-DSTATEKIT_HAS_MINIZIP=@0@'.format(zlib.found().to_int()),
  '-DSTATEKIT_HAS_PROTOZERO=@0@'.format(protozero.found().to_int()),
]
summary(
  {
    'JSON, safetensors, sharded (nlohmann_json)': json.found(),
    'torch, npz, compressed files (zlib)': zlib.found(),
    'ONNX, MindSpore, Paddle .meta (protozero)': protozero.found(),
  },
  section: 'Formats that need a library',
  bool_yn: true,
)
statekit_formats_dep = declare_dependency(
  dependencies: [statekit_dep, json, protozero, zlib],
  compile_args: format_flags,
)
meson.override_dependency('statekit-formats', statekit_formats_dep)

# The compiled part is built only for the targets that use it.
compiled_sources = files('src/formats.cpp', 'src/statekit.cpp')
compiled_mode = declare_dependency(
  dependencies: statekit_formats_dep,
  compile_args: '-DSTATEKIT_COMPILED',
)
statekit_compiled_dep = declare_dependency(
  dependencies: compiled_mode,
  link_with: static_library(
    'statekit',
    compiled_sources,
    dependencies: compiled_mode,
    gnu_symbol_visibility: 'inlineshidden',
    pic: true,
    build_by_default: false,
  ),
)
meson.override_dependency('statekit-compiled', statekit_compiled_dep)

# `python` is not found unless the option is on, and nothing else looks for Python.
python = import('python').find_installation(required: get_option('python'), pure: false)
if python.found()
  pybind11 = dependency('pybind11', version: '>=3', include_type: 'system')
  statekit_python_dep = declare_dependency(
    dependencies: [statekit_dep, pybind11, python.dependency(include_type: 'system')],
  )
  meson.override_dependency('statekit-python', statekit_python_dep)
  python_project = subproject('statekit-python')
  alias_target('package', python_project.get_variable('package_targets'))
endif

if not meson.is_subproject()
  subdir('tools')
endif

examples = get_option('examples').disable_auto_if(meson.is_subproject())
tests = get_option('tests').disable_auto_if(meson.is_subproject())
benchmarks = get_option('benchmarks').disable_auto_if(meson.is_subproject())
if tests.allowed() or benchmarks.allowed()
  subdir('tools/nanobind')
endif
example_programs = []
if examples.allowed()
  subdir('examples')
endif
if tests.allowed()
  subdir('tests')
endif
if benchmarks.allowed()
  subdir('bench')
endif
