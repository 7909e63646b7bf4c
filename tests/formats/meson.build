format_tests = files('catalog_test.cpp')
if json.found()
  format_tests += files('safetensors_test.cpp')
endif
if protozero.found()
  format_tests += files('protobuf_test.cpp')
endif
cpp_tests += {'formats': format_tests}
