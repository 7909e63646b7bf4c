cpp_tests += {
  'reflect': files(
    'aggregate_test.cpp',
    'all_members_test.cpp',
    'builtin_test.cpp',
    'described_rules_test.cpp',
    'enum_test.cpp',
    'evolution_test.cpp',
    'inheritance_test.cpp',
    'pinned_test.cpp',
    'pointer_test.cpp',
    'record_test.cpp',
    'standard_test.cpp',
  ),
}

abseil = dependency('absl_flat_hash_map', required: false)
if abseil.found() and cpp.has_header('boost/container/small_vector.hpp')
  cpp_tests += {'reflect': cpp_tests['reflect'] + files('other_containers_test.cpp')}
  test_dep = declare_dependency(dependencies: [test_dep, abseil.partial_dependency(link_args: true)])
endif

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
