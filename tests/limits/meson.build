# These cap the address space, which AddressSanitizer cannot work under.
small_stack = executable(
  'small_stack',
  'small_stack.cpp',
  dependencies: statekit_compiled_dep,
  build_by_default: false,
)
test('small_stack', small_stack, timeout: 600)

if python.found()
  test(
    'limits',
    python,
    args: ['-m', 'pytest', meson.current_source_dir()],
    env: {'PYTHONPATH': meson.global_build_root() / 'subprojects/statekit-python'},
    depends: python_project.get_variable('package_targets'),
    timeout: 600,
  )
endif
