#!/bin/sh
# expect_warnings.sh SOURCE COMPILER [FLAG...]: fails unless SOURCE compiles, each of its
# "// warning: FUNCTION TYPE" comments gets a warning that names both, and nothing else gets one.
set -eu
source=$1
shift
set -- "$@" -std=c++20 -Wall -Wextra -fsyntax-only -x c++ -
status=0

# check CODE COMPILER...
check() {
  code=$1
  shift
  output=$(printf '%s\n' "$code" | "$@" 2>&1) || {
    echo "$output" | grep -A 8 'error: '
    exit 1
  }
  warnings=$(echo "$output" | grep 'warning: ' || true)
  patterns=$(printf '%s\n' "$code" | sed -n 's|^// warning: \(.*\) \(.*\)|\1.*[< ]\2[]<>,;]|p')
  test -n "$patterns"
  while IFS= read -r pattern; do
    echo "$warnings" | grep -q -e "$pattern" || {
      echo "no warning matches: $pattern"
      status=1
    }
  done <<END
$patterns
END
  if echo "$warnings" | grep -v -e "$patterns"; then status=1; fi
}

# g++ 16 warns of a deprecated call only once, however often its template is used. There each case,
# which is a paragraph, is compiled without the others.
twice='template <class> [[deprecated]] void f() {} template <class T> void g() { f<T>(); }
int main() { g<int>(), g<char>(); }'
if [ "$(echo "$twice" | "$@" 2>&1 | grep -c 'warning: ')" != 1 ]; then
  check "$(cat "$source")" "$@"
else
  for kept in $(seq "$(grep -c '^// warning: ' "$source")"); do
    check "$(awk -v RS= -v kept="$kept" '!/^\/\/ warning: / || ++seen == kept' "$source")" "$@"
  done
fi
exit $status
