# Each NAME.cpp here becomes the program <build>/examples/NAME.
example_names = ['list_weights', 'readme', 'scope_round_trip', 'train']

foreach name : example_names
  example_programs += executable(name, name + '.cpp', dependencies: statekit_compiled_dep)
endforeach

eigen = dependency('eigen3', version: '>=3.4', required: false, include_type: 'system')
if eigen.found()
  example_programs += executable(
    'embed_sentence',
    'embed_sentence.cpp',
    dependencies: [statekit_compiled_dep, eigen],
  )
endif

# Each NAME.cpp here becomes a Python extension in the same folder.
example_extensions = ['operators', 'trainer']

foreach name : python.found() ? example_extensions : []
  example_programs += python.extension_module(
    name,
    name + '.cpp',
    dependencies: [statekit_python_dep, statekit_compiled_dep],
  )
endforeach
