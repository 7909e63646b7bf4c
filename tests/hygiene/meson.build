cpp_tests += {'hygiene': files('hooks_test.cpp', 'layering_test.cpp')}

# The headers are listed when Meson configures, which `./dev test` has it do each time.
listing = run_command('find', include_dir, '-name', '*.hpp', check: true).stdout()
cpp_includes = []
foreach path : listing.strip().split('\n')
  header = fs.relative_to(path, include_dir)
  # These need other libraries, and their own tests include them.
  if header.split('/')[1].split('.')[0] not in ['python', 'nanobind', 'adapters']
    cpp_includes += f'#include "@header@"'
  endif
endforeach

# A unit that includes every header links with a copy of itself: a definition that lacks `inline`
# fails here.
all_headers = static_library(
  'all_headers',
  configure_file(
    input: 'unit.cpp.in',
    output: 'all_headers.cpp',
    configuration: {'CODE': '\n'.join(cpp_includes)},
  ),
  dependencies: statekit_formats_dep,
  build_by_default: false,
)
copy = custom_target(
  input: all_headers.extract_all_objects(recursive: false),
  output: 'all_headers_again.o',
  command: ['cp', '@INPUT@', '@OUTPUT@'],
)
two_units = executable(
  'two_units',
  configure_file(input: 'unit.cpp.in', output: 'main.cpp', configuration: {'CODE': 'int main() {}'}),
  copy,
  link_whole: all_headers,
  dependencies: [statekit_formats_dep, dependency('threads')],
  build_by_default: false,
)
test('two_units', two_units)

test(
  'header_digest',
  find_program('python3'),
  args: [files('../../tools/header_digest.py'), '--check'],
)
