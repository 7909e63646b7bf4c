cpp_tests += {
  'core': files(
    'atomic_file_test.cpp',
    'crc32c_test.cpp',
    'file_test.cpp',
    'foreign_file_test.cpp',
    'parallel_test.cpp',
    'primitives_test.cpp',
  ),
}
