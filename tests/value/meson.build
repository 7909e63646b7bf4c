cpp_tests += {'value': files('flatten_test.cpp', 'inspect_test.cpp',  'value_test.cpp')}
