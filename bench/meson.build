# Google Benchmark and the peers. `./dev bench` builds this folder, then runs run.py.
benchmark_deps = [
  statekit_dep,
  dependency(
    'benchmark',
    required: benchmarks,
    default_options: ['tests=disabled'],
    include_type: 'system',
  ),
  dependency('protobuf', required: benchmarks, include_type: 'system'),
]
protoc = find_program('protoc', required: benchmarks)
foreach need : benchmark_deps + [protoc]
  if not need.found()
    subdir_done()
  endif
endforeach
foreach header : ['msgpack.hpp', 'cereal/cereal.hpp']
  if not cpp.has_header(header, required: benchmarks)
    subdir_done()
  endif
endforeach

messages = custom_target(
  input: ['records.proto', 'bag.proto', 'shapes.proto'],
  output: ['records.pb.h', 'bag.pb.h', 'shapes.pb.h', 'records.pb.cc', 'bag.pb.cc', 'shapes.pb.cc'],
  command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@', '--cpp_out=@OUTDIR@', '@INPUT@'],
)
# Generated code is not held to this project's warnings.
message_library = static_library(
  'messages',
  messages,
  cpp_args: '-w',
  dependencies: benchmark_deps,
)
executable(
  'benchmarks',
  files('bag.cpp', 'main.cpp', 'primitives.cpp', 'records_peers.cpp', 'records_statekit.cpp'),
  files('shapes_peers.cpp', 'shapes_statekit.cpp'),
  [messages[0], messages[1], messages[2]],
  link_with: message_library,
  dependencies: benchmark_deps,
)

# run.py finds the commands for these in compile_commands.json, and times them.
timed = {'records': [files('compile/records/cereal.cpp', 'compile/records/statekit.cpp'), statekit_dep]}
if python.found()
  timed += {'bound': [files('compile/bound/pybind11.cpp', 'compile/bound/statekit.cpp'), statekit_python_dep]}
endif
foreach workload, parts : timed
  foreach mode, arguments : {'header_only': [], 'compiled': ['-DSTATEKIT_COMPILED']}
    static_library(
      f'compile_@workload@_@mode@',
      parts[0],
      cpp_args: arguments,
      dependencies: parts[1],
      gnu_symbol_visibility: workload == 'bound' ? 'inlineshidden' : '',
      build_by_default: false,
    )
  endforeach
endforeach

subdir('python')
