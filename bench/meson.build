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
