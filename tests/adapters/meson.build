# The adapter for libtorch is tested in interop/, whose environment has that library.
if eigen.found()
  cpp_tests += {'adapters': files('eigen_test.cpp')}
endif
