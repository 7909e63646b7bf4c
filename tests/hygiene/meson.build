cpp_tests += {'hygiene': files('layering_test.cpp')}

# The headers are listed when Meson configures, which `./dev test` has it do each time.
include_dir = meson.project_source_root() / 'include'
listing = run_command('find', include_dir, '-name', '*.hpp', check: true).stdout()
one_header_units = []
cpp_includes = []
python_includes = []
foreach path : listing.strip().split('\n')
  header = fs.relative_to(path, include_dir)
  line = f'#include "@header@"'
  if not header.startswith('statekit/python')
    cpp_includes += line
  elif python.found()
    python_includes += line
  else
    continue
  endif
  one_header_units += configure_file(
    input: 'unit.cpp.in',
    output: header.underscorify() + '.cpp',
    configuration: {'INCLUDES': line},
  )
endforeach

# Two units that include every header link: a definition that lacks `inline` fails here.
all_headers = configure_file(
  input: 'unit.cpp.in',
  output: 'all_headers.cpp',
  configuration: {'INCLUDES': '\n'.join(cpp_includes)},
)
two_units = executable(
  'two_units',
  all_headers,
  configure_file(
    input: 'unit.cpp.in',
    output: 'all_headers_main.cpp',
    configuration: {'INCLUDES': '\n'.join(cpp_includes + ['int main() {}'])},
  ),
  dependencies: statekit_formats_dep,
  build_by_default: false,
)
test('two_units', two_units)

# Each header compiles alone, and the results link. It is slow, so only `./dev headers` builds it.
shared_module(
  'each_header',
  one_header_units,
  gnu_symbol_visibility: 'hidden', # As pybind11 asks of every extension.
  dependencies: [statekit_formats_dep, python.found() ? statekit_python_dep : []],
  build_by_default: false,
)
