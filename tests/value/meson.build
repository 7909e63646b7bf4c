cpp_tests += {'value': files('built_nodes_test.cpp', 'flatten_test.cpp', 'inspect_test.cpp', 'value_test.cpp')}
