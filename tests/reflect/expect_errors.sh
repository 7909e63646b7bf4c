#!/bin/sh
# expect_errors.sh SOURCE COMPILER [FLAG...]: fails unless compiling SOURCE gives a failed assertion
# with the text of each of its "// error: " comments.
set -eu
source=$1
shift
failures=$("$@" -std=c++20 -fsyntax-only -x c++ "$source" 2>&1 | grep 'error: static.assert' || true)
expected=$(sed -n 's|^// error: ||p' "$source")
test -n "$expected"
status=0
while IFS= read -r text; do
  case $failures in
  *"$text"*) ;;
  *)
    echo "no assertion says: $text"
    status=1
    ;;
  esac
done <<END
$expected
END
exit $status
