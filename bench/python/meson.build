# The extensions that bind the peers' classes.
if not python.found()
  subdir_done()
endif
python.extension_module('pybind11_peer', 'pybind11_peer.cpp', dependencies: [statekit_python_dep, statekit_compiled_dep])

if nanobind_dep.found() # Otherwise only what needs it is left out.
  python.extension_module('nanobind_peer', 'nanobind_peer.cpp', dependencies: nanobind_dep)
endif
