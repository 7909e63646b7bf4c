# The probe of live containers again, under ASan if the tests have it and Python can preload it.
has_asan = sanitizer_args.length() != 0 and cpp.get_id() == 'gcc'
asan_args = has_asan ? ['-fsanitize=address'] : []
pytest_depends += python.extension_module(
  'live_probe',
  '../live_probe.cpp',
  cpp_args: asan_args,
  link_args: asan_args,
  dependencies: [statekit_python_dep, statekit_compiled_dep],
  build_by_default: false,
)

preloaded = []
foreach name : has_asan ? ['libasan.so', 'libstdc++.so'] : []
  preloaded += run_command(cpp.cmd_array(), '-print-file-name=' + name, check: true).stdout().strip()
endforeach
configure_file(input: 'preload.in', output: 'preload', configuration: {'LIBRARIES': ':'.join(preloaded)})
