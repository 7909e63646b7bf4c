"""Finds the code blocks of the manual. test_pages.py states the convention."""

import re
import textwrap
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RUN = {"cpp", "python", "console"}
SHOWN = {"", "text", "sh", "meson", "cmake", "ini", "toml", "json", "mermaid"}

PART = re.compile(
    r"^[ ]*```(?P<language>[^\n]*)\n(?P<code>.*?)^[ ]*```$"
    r"|<!--[ ]*(?P<hidden>cpp|python)\b:?[ ]*(?P<hidden_code>.*?)[ ]*-->"
    r"|<!--\s*(?P<mark>.*?)\s*-->"
    r"|(?P<stray>```|~~~)",
    re.M | re.S,
)


class PageError(Exception):
    pass


@dataclass
class Block:
    language: str
    code: str
    line: int  # Of the code's first line in the page.
    interop: bool
    file: str = ""  # The file that the block is, or that it edits if it is a diff.


def all_pages():
    return [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name_of(page):
    """The page's namespace and function in the extension."""
    folder = "reference_" if page.parent.name == "reference" else "page_"
    return folder + re.sub(r"\W", "_", page.stem.lower())


def check_quotation(code, source, where):
    def squeeze(text):
        return " ".join(text.split())

    text, start = squeeze((ROOT / source).read_text()), 0
    for piece in re.split(r"^\s*(?://|#) \.\.\.$", code, flags=re.M):
        start = text.find(squeeze(piece), start)
        if start < 0:
            raise PageError(f"{where}: {source} lacks these lines:\n{piece}")


def read_blocks(page):
    """The blocks to run, in order. Quotations are checked here, and left out."""
    text, blocks, mark = page.read_text(), [], ""
    for part in PART.finditer(text):
        group = "hidden_code" if part["hidden"] else "code" if part["code"] is not None else 0
        line = text.count("\n", 0, part.start(group)) + 1
        where = f"{page}:{line}"
        if part["stray"]:
            raise PageError(f"{where}: expected a block between two lines of three backticks")
        if part["mark"] is not None:
            mark = part["mark"]
            if not re.fullmatch(r"interop|(from|file) \S+", mark):
                raise PageError(f"{where}: unknown comment {mark!r}")
            continue
        language, code = part["hidden"] or part["language"], textwrap.dedent(part[group])
        if mark.startswith("file "):
            kind = "diff" if language == "diff" else "file"
            blocks.append(Block(kind, code, line, False, mark.removeprefix("file ")))
        elif language not in RUN | SHOWN:
            raise PageError(f"{where}: unknown language {language!r}")
        elif mark.startswith("from "):
            check_quotation(code, mark.removeprefix("from "), where)
        elif language in RUN:
            heavy = language == "python" and re.search(r"^[^#\n]*\b(torch|dask)\b", code, re.M)
            blocks.append(Block(language, code, line, mark == "interop" or bool(heavy)))
        elif language in ("", "text") and re.search(r"sk::|^(#include|import|>>>) ", code, re.M):
            raise PageError(f"{where}: this looks like code; mark it as cpp or python")
        mark = ""
    if any(block.file and "import torch" in block.code for block in blocks):
        return [replace(block, interop=True) for block in blocks]
    return blocks
