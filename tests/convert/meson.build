cpp_tests += {'convert': files('convert_test.cpp')}
