cpp_tests += {
  'tensor': files(
    'cast_test.cpp',
    'copy_test.cpp',
    'dtype_test.cpp',
    'shape_test.cpp',
    'tensor_test.cpp',
    'vector_cast_test.cpp',
    'vector_dequantizing_test.cpp',
  ) + (cpp.has_header('dlpack/dlpack.h') ? files('dlpack_test.cpp') : []),
}
