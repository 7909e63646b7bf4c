# Each NAME.cpp here becomes the program <build>/examples/NAME.
example_names = []

foreach name : example_names
  example_programs += executable(name, name + '.cpp', dependencies: statekit_formats_dep)
endforeach
