cpp_tests += {
  'tensor': files(
    'cast_test.cpp',
    'copy_test.cpp',
    'dtype_test.cpp',
    'shape_test.cpp',
    'tensor_test.cpp',
  ),
}
