package_files = [
  '__init__.py',
  '__main__.py',
  '_background.py',
  '_channels.py',
  '_checkpoint.py',
  '_converter.py',
  '_devices.py',
  '_elements.py',
  '_errors.py',
  '_futures.py',
  '_hints.py',
  '_io.py',
  '_limits.py',
  '_live.py',
  '_methods.py',
  '_modules.py',
  '_native.pyi',
  '_operators.py',
  '_paths.py',
  '_pickling.py',
  '_pinned.py',
  '_plain.py',
  '_records.py',
  '_runtime.py',
  '_saving.py',
  '_text.py',
  'lightning.py',
  'py.typed',
]
python.install_sources(package_files, subdir: 'statekit')

# Everything that makes the package importable from the build tree.
package_targets = [
  python.extension_module(
    '_native',
    native_sources,
    cpp_pch: '../src/precompiled/adaptor.hpp', # Relative, so that ccache serves other checkouts.
    include_directories: native_includes,
    dependencies: [statekit_python_dep, statekit_compiled_dep],
    install: true,
    subdir: 'statekit',
  ),
]
foreach name : package_files
  package_targets += fs.copyfile(name)
endforeach

# Meson copies no file into a subfolder of the build tree, so the subpackages are linked.
foreach name : ['_classes', '_cli', '_display', '_remote', 'torch']
  source = meson.current_source_dir() / name
  run_command('ln', '-sfn', source, meson.current_build_dir() / name, check: true)
  install_subdir(
    name,
    install_dir: python.get_install_dir() / 'statekit',
    install_tag: 'python-runtime',
    exclude_directories: ['__pycache__'],
  )
endforeach
