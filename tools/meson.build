# What `meson install` and `meson dist` do for C++ users: the headers, and how to find them.
install_subdir(
  include_dir, # Meson's plan lists a folder once, and the Python package installs the one within.
  strip_directory: true,
  install_dir: get_option('includedir'),
  install_tag: 'devel',
)

install_data(compiled_sources, install_dir: get_option('datadir') / 'cmake/statekit/src', install_tag: 'devel')

pkgconfig = import('pkgconfig')
pkgconfig_dir = get_option('datadir') / 'pkgconfig'
pkgconfig.generate(
  name: 'statekit',
  description: 'Safe, fast state for ML runtimes (header-only C++20)',
  libraries: '-pthread',
  install_dir: pkgconfig_dir,
)
pkgconfig.generate(
  name: 'statekit-formats',
  description: 'statekit with the libraries that other checkpoint formats need',
  requires: ['statekit', format_modules],
  extra_cflags: format_flags,
  install_dir: pkgconfig_dir,
)

cmake_dir = get_option('prefix') / get_option('datadir') / 'cmake/statekit'
foreach name : ['statekitConfig.cmake', 'statekitConfigVersion.cmake']
  configure_file(
    input: 'cmake' / name + '.in',
    output: name,
    format: 'cmake@',
    configuration: {
      'VERSION': meson.project_version(),
      'INCLUDE_DIR': fs.relative_to(get_option('prefix') / get_option('includedir'), cmake_dir),
      'FORMAT_MODULES': ' '.join(format_modules),
      'FORMAT_FLAGS': ' '.join(format_flags),
    },
    install_dir: get_option('datadir') / 'cmake/statekit',
    install_tag: 'devel',
  )
endforeach

meson.add_dist_script('copy_python_subproject.sh')
