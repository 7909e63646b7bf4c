project('consumer', 'cpp', default_options: ['cpp_std=c++20', 'optimization=0', 'debug=false'])

if get_option('uses') == 'core'
  executable('core', 'core.cpp', dependencies: dependency('statekit'))
elif get_option('uses') == 'formats'
  executable('formats', 'formats.cpp', dependencies: dependency('statekit-formats'))
else
  statekit = dependency('statekit-python', default_options: ['python=enabled'])
  python = import('python').find_installation(pure: false)
  python.extension_module('extension', 'extension.cpp', dependencies: statekit)
endif
