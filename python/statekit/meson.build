package_files = [
  '__init__.py',
  '__main__.py',
  '_channels.py',
  '_classes.py',
  '_cli.py',
  '_cli_common.py',
  '_cli_convert.py',
  '_cli_diff.py',
  '_cli_inspect.py',
  '_cli_select.py',
  '_converter.py',
  '_describe.py',
  '_entry.py',
  '_errors.py',
  '_field_classes.py',
  '_hints.py',
  '_html.py',
  '_io.py',
  '_methods.py',
  '_native.pyi',
  '_notes.py',
  '_paths.py',
  '_pickling.py',
  '_record_checks.py',
  '_records.py',
  '_registry.py',
  '_runtime.py',
  '_shards.py',
  '_signatures.py',
  '_stand_ins.py',
  '_state_hooks.py',
  '_text.py',
  '_tree.py',
  '_typing.py',
  '_well_known.py',
  '_well_known_arrays.py',
  'py.typed',
]
python.install_sources(package_files, subdir: 'statekit')

# Everything that makes the package importable from the build tree.
package_targets = [
  python.extension_module(
    '_native',
    native_sources,
    dependencies: [statekit_python_dep, statekit_compiled_dep],
    install: true,
    subdir: 'statekit',
  ),
]
foreach name : package_files
  package_targets += fs.copyfile(name)
endforeach
