# Each folder of C++ tests becomes one Catch2 program. Its meson.build only lists the sources:
#
#   cpp_tests += {'core': files('crc32c_test.cpp', 'file_test.cpp')}
#
# A source includes "support/catch.hpp", and keeps its types in an unnamed namespace.
#
# pytest runs all of python/. A meson.build there adds the extension modules that those tests
# import, which are on their path, with `pytest_depends += python.extension_module(...)`.
# interop/ needs torch, and is run by `./dev interop`; consumers/ by `./dev consumers`.

catch2 = dependency(
  'catch2',
  version: '>=2.13',
  required: tests,
  allow_fallback: true,
  default_options: ['tests=false', 'werror=false'],
  include_type: 'system',
)
if not catch2.found()
  warning('Catch2 was not found, so there are no tests')
  subdir_done()
endif

sanitizer_args = ['-fsanitize=address,undefined', '-fno-sanitize-recover=all']
if get_option('sanitize_tests').disabled()
  sanitizer_args = []
else
  probe = cpp.run('int main() {}', args: sanitizer_args, name: 'ASan and UBSan')
  if not (probe.compiled() and probe.returncode() == 0)
    get_option('sanitize_tests').require(false, error_message: 'no sanitizer runtime')
    warning('This compiler has no working sanitizer runtime, so the tests run without one')
    sanitizer_args = []
  endif
endif

compiled_for_tests = statekit_compiled_dep
if sanitizer_args.length() != 0
  compiled_for_tests = declare_dependency(
    dependencies: compiled_mode,
    link_with: static_library(
      'statekit_sanitized',
      compiled_sources,
      cpp_args: sanitizer_args,
      dependencies: compiled_mode,
      build_by_default: false,
    ),
  )
endif

eigen = dependency('eigen3', version: '>=3.4', required: false, include_type: 'system')
test_dep = declare_dependency(
  dependencies: [compiled_for_tests, catch2, eigen],
  include_directories: '.',
  compile_args: [
    '-DCATCH_CONFIG_FAST_COMPILE',
    '-DSTATEKIT_SOURCE_DIR="@0@"'.format(meson.project_source_root()),
    sanitizer_args,
  ],
  link_args: sanitizer_args,
)

cpp_tests = {}
pytest_depends = []
folders = ['core', 'reflect', 'tensor', 'value', 'convert', 'binary', 'runtime', 'formats']
folders += ['hygiene', 'limits', 'fuzz', 'saving', 'adapters', 'docs', 'toolchains']
foreach folder : folders + (python.found() ? ['python', 'nanobind', 'consumers'] : [])
  if fs.exists(folder / 'meson.build')
    subdir(folder)
  endif
endforeach

# Meson precompiles a header for each target, so one target compiles the objects of all programs.
test_sources = []
foreach folder, sources : cpp_tests
  test_sources += sources
endforeach
test_objects = static_library(
  'test_objects',
  test_sources,
  cpp_pch: 'support/precompiled.hpp',
  dependencies: test_dep,
  build_by_default: false,
)
catch_main = static_library(
  'catch_main',
  'support/catch_main.cpp',
  dependencies: catch2,
  build_by_default: false,
)
foreach folder, sources : cpp_tests
  program = executable(
    folder + '_test',
    objects: test_objects.extract_objects(sources),
    link_whole: catch_main,
    dependencies: test_dep,
    build_by_default: false,
  )
  test(folder, program, timeout: 600)
endforeach

if python.found()
  pytest_env = environment({'STATEKIT_BUILD_DIR': meson.project_build_root()})
  pytest_env.prepend(
    'PYTHONPATH',
    meson.global_build_root() / 'subprojects/statekit-python',
    meson.current_build_dir() / 'python',
    meson.project_build_root() / 'examples',
  )
  test(
    'python',
    python,
    args: ['-m', 'pytest', meson.current_source_dir() / 'python'],
    env: pytest_env,
    depends: [python_project.get_variable('package_targets'), example_programs, pytest_depends],
    priority: 1,
    timeout: 600,
  )
endif
