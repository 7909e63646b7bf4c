saving_tests = files('any_format.cpp', 'streams_test.cpp')
if host_machine.system() == 'linux'
  saving_tests += files('faults_test.cpp', 'leftovers_test.cpp', 'system_faults.cpp')
  saving_tests += files('background_test.cpp', 'manager_test.cpp')
endif
cpp_tests += {'saving': saving_tests}
