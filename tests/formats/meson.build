format_tests = files('catalog_test.cpp', 'loss_test.cpp', 'numpy_test.cpp', 'pickle_test.cpp')
format_tests += files('open_test.cpp', 'own_distributed_test.cpp')
format_tests += files('gguf_test.cpp', 'quantized_test.cpp')
if zlib.found()
  format_tests += files('pickle_fidelity_test.cpp', 'torch_test.cpp')
endif
if zlib.found() and json.found()
  format_tests += files('containers_test.cpp', 'distributed_test.cpp', 'modules_test.cpp')
endif
if json.found()
  format_tests += files('json_test.cpp', 'safetensors_test.cpp')
endif
if protozero.found()
  format_tests += files('onnx_test.cpp', 'protobuf_test.cpp')
endif
cpp_tests += {'formats': format_tests}

test(
  'without_libraries',
  executable(
    'without_libraries',
    'without_libraries.cpp',
    dependencies: statekit_dep,
    include_directories: '..',
    build_by_default: false,
  ),
)
