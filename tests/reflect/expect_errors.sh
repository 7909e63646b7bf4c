#!/bin/sh
# expect_errors.sh SOURCE COMPILER [FLAG...]: fails unless compiling SOURCE gives a failed assertion
# with the text of each of its "// error: " comments and few other errors, and unless compiling it as
# C++17 stops at once.
set -eu
source=$1
shift
# clang gives up after 20 errors.
unlimited=$("$@" --version | grep -q clang && echo -ferror-limit=0 || true)
errors=$("$@" -std=c++20 -fsyntax-only $unlimited -x c++ "$source" 2>&1 | grep 'error: ' || true)
expected=$(sed -n 's|^// error: ||p' "$source")
test -n "$expected"
status=0
while IFS= read -r text; do
  case $errors in
  *"$text"*) ;;
  *)
    echo "no assertion says: $text"
    status=1
    ;;
  esac
done <<END
$expected
END
# clang adds one error of its own to the ambiguous variant's.
if [ "$(echo "$errors" | wc -l)" -gt $(($(echo "$expected" | wc -l) + 1)) ]; then
  printf 'expected one error for each mistake, found:\n%s\n' "$errors"
  status=1
fi

old=$(echo '#include <statekit/statekit.hpp>' | "$@" -std=c++17 -fsyntax-only -x c++ - 2>&1 || true)
if [ "$(echo "$old" | wc -l)" -gt 20 ] || ! echo "$old" | grep -q 'compile with -std=c++20'; then
  echo "expected a short error that asks for C++20, found: $(echo "$old" | head -n 30)"
  status=1
fi
exit $status
