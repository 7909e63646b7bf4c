cpp_tests += {
  'reflect': files(
    'builtin_test.cpp',
    'described_rules_test.cpp',
    'enum_test.cpp',
    'evolution_test.cpp',
    'inheritance_test.cpp',
    'pointer_test.cpp',
    'record_test.cpp',
  ),
}

test(
  'compile_errors',
  find_program('expect_errors.sh'),
  args: [files('mistakes.cpp.in'), cpp.cmd_array(), '-I', meson.project_source_root() / 'include'],
  timeout: 300,
)

test(
  'compile_warnings',
  find_program('expect_warnings.sh'),
  args: [files('omissions.cpp.in'), cpp.cmd_array(), '-I', meson.project_source_root() / 'include'],
  timeout: 300,
)
