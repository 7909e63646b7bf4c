cpp_tests += {'runtime': files('property_test.cpp', 'scope_test.cpp', 'visitors_test.cpp')}

# ThreadSanitizer cannot join the other sanitizers, so it has a program of its own. Older runtimes
# cannot start under the address randomisation of newer kernels, which setarch turns off.
thread_args = []
thread_launcher = []
if not get_option('sanitize_tests').disabled() and get_option('b_sanitize') == 'none'
  probe = cpp.run('int main() {}', args: '-fsanitize=thread', name: 'TSan')
  setarch = find_program('setarch', required: false)
  fixes_addresses = setarch.found() and run_command(setarch, '-R', 'true', check: false).returncode() == 0
  if probe.compiled() and (probe.returncode() == 0 or fixes_addresses)
    thread_args = ['-fsanitize=thread']
    thread_launcher = fixes_addresses ? [setarch, '-R'] : []
  else
    warning('ThreadSanitizer does not work here, so the thread test checks only its answers')
  endif
endif

threads_test = executable(
  'threads_test',
  'threads.cpp',
  dependencies: [statekit_dep, dependency('threads')],
  cpp_args: thread_args,
  link_args: thread_args,
  build_by_default: false,
)
if thread_launcher.length() == 0
  test('threads', threads_test)
else
  test('threads', thread_launcher[0], args: [thread_launcher[1], threads_test])
endif
