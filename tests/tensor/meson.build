cpp_tests += {
  'tensor': files(
    'cast_test.cpp',
    'copy_test.cpp',
    'dtype_test.cpp',
    'shape_test.cpp',
    'tensor_test.cpp',
  ) + (cpp.has_header('dlpack/dlpack.h') ? files('dlpack_test.cpp') : []),
}
