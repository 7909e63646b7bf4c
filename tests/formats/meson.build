format_tests = []
if json.found()
  format_tests += files('safetensors_test.cpp')
endif
if format_tests.length() > 0
  cpp_tests += {'formats': format_tests}
endif
