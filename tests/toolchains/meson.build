# `./dev matrix` builds and runs this. It has only what a user of `statekit-formats` gets.
if json.found()
  executable(
    'program',
    'program.cpp',
    dependencies: statekit_formats_dep,
    include_directories: '..',
    build_by_default: false,
  )
endif
