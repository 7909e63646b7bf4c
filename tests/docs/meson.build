# test_pages.py says how the manual's code is run. Its C++ becomes one extension.
if not (python.found() and json.found() and zlib.found() and protozero.found())
  subdir_done()
endif

docs_pages = python.extension_module(
  'docs_pages',
  custom_target(
    output: 'pages.cpp',
    command: [python, files('generate.py'), '@OUTPUT@'],
    build_always_stale: true, # It finds the pages itself, and rewrites nothing that is unchanged.
  ),
  cpp_args: '-w', # Examples leave their results unused.
  dependencies: [statekit_python_dep, statekit_compiled_dep],
  build_by_default: false,
)

docs_env = environment()
docs_env.prepend(
  'PYTHONPATH',
  meson.global_build_root() / 'subprojects/statekit-python',
  meson.current_build_dir(),
  meson.project_build_root() / 'examples',
)
test(
  'docs',
  python,
  args: ['-m', 'pytest', meson.current_source_dir()],
  env: docs_env,
  depends: [python_project.get_variable('package_targets'), example_programs, docs_pages],
  timeout: 600,
)
