"""Keeps the digest by which extensions built from different headers tell each other apart.

`header_digest.py` rewrites it, and `header_digest.py --check` fails if it is out of date.
"""

import hashlib
import re
import sys
from pathlib import Path

HEADERS = Path(__file__).resolve().parents[1] / "include/statekit"
HOME = HEADERS / "python/cpython/header_digest.hpp"
APART = ("formats", "nanobind")
DIGEST = re.compile(r'(?<=header_digest = ")\w*')
# A literal is matched first, so that slashes inside it are not taken for a comment.
COMMENT = re.compile(r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])')|//[^\n]*|/\*.*?\*/""", re.DOTALL)


def digest() -> str:
    """Of all code but the formats' and nanobind's, none of whose objects pass between modules."""
    total = hashlib.sha256()
    for path in sorted(HEADERS.rglob("*.[hi]pp")):
        if path != HOME and not path.relative_to(HEADERS).parts[0].startswith(APART):
            code = COMMENT.sub(lambda match: match[1] or "", path.read_text(encoding="utf-8"))
            total.update("".join(code.split()).encode())
    return total.hexdigest()[:16]


def main(*arguments: str) -> int:
    text = HOME.read_text(encoding="utf-8")
    fresh = DIGEST.sub(digest(), text)
    if fresh == text:
        return 0
    if "--check" in arguments:
        print(f"{HOME.name} is out of date; run ./dev format", file=sys.stderr)
        return 1
    HOME.write_text(fresh, encoding="utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
