cpp_tests += {
  'binary': files(
    'damage_test.cpp',
    'evolution_test.cpp',
    'fast_path_test.cpp',
    'format_test.cpp',
    'packing_test.cpp',
    'plain_test.cpp',
    'restoring_hooks_test.cpp',
    'restoring_test.cpp',
    'row_shuffle_test.cpp',
    'rows_test.cpp',
    'samples.cpp',
    'saving_test.cpp',
    'tensor_table_test.cpp',
    'user_code_test.cpp',
  ),
}
