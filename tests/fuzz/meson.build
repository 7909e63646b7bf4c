if not (zlib.found() and json.found() and protozero.found())
    subdir_done()
endif

harness = files('container_targets.cpp', 'format_targets.cpp', 'model_targets.cpp', 'state_targets.cpp')
support = files('harness.cpp', 'repair.cpp')
cpp_tests += {'fuzz': [harness, support, files('replay_test.cpp')]}

# For `./dev fuzz`. The fuzzer is guided by the coverage of statekit, not by that of the repairs.
if cpp.get_id() == 'clang'
    checks = [
        '-fsanitize=address,undefined',
        '-fno-sanitize-recover=all',
        '-gline-tables-only',
    ]
    checks += [
        '-D_GLIBCXX_ASSERTIONS',
        '-DSTATEKIT_SOURCE_DIR="@0@"'.format(meson.project_source_root()),
    ]
    common = {
        'dependencies': statekit_formats_dep,
        'include_directories': '..',
        'build_by_default': false,
    }
    guided = static_library(
        'guided',
        harness,
        cpp_args: [checks, '-fsanitize=fuzzer-no-link'],
        kwargs: common,
    )
    executable(
        'fuzzer',
        ['fuzzer.cpp', support],
        cpp_args: checks,
        link_args: [checks, '-fsanitize=fuzzer'],
        link_with: guided,
        kwargs: common,
    )
endif
