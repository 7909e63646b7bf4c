#!/bin/sh
# expect_warnings.sh SOURCE COMPILER [FLAG...]: fails unless SOURCE compiles, each of its
# "// warning: FUNCTION TYPE" comments gets a warning that names both, and nothing else gets one.
set -eu
source=$1
shift
output=$("$@" -std=c++20 -Wall -Wextra -fsyntax-only -x c++ "$source" 2>&1) || {
  echo "$output" | grep -A 8 'error: '
  exit 1
}
warnings=$(echo "$output" | grep 'warning: ' || true)
patterns=$(sed -n 's|^// warning: \(.*\) \(.*\)|\1.*[< ]\2[]<>,;]|p' "$source")
test -n "$patterns"
status=0
while IFS= read -r pattern; do
  echo "$warnings" | grep -q -e "$pattern" || {
    echo "no warning matches: $pattern"
    status=1
  }
done <<END
$patterns
END
if echo "$warnings" | grep -v -e "$patterns"; then status=1; fi
exit $status
