# The extensions that bind the contestants' classes and operators.
if not python.found()
  subdir_done()
endif
foreach name : ['pybind11_peer', 'statekit_operators']
  python.extension_module(name, name + '.cpp', dependencies: [statekit_python_dep, statekit_compiled_dep])
endforeach

if nanobind_dep.found() # Otherwise only what needs it is left out.
  python.extension_module('nanobind_peer', 'nanobind_peer.cpp', dependencies: nanobind_dep)
endif
