"""Runs the code in README.md and docs/.

Each page runs from top to bottom in a process and an empty folder of its own. Its `cpp`, `python`
and `console` blocks take turns in the order written, so one may read the file that another saved,
and a block sees the names that earlier blocks of its language made. No block can be skipped.

- C++ blocks mix declarations and statements. The three umbrellas are included, and `sk` and `py`
  are their usual aliases. `main` is called, and a `PYBIND11_MODULE` becomes importable.
- Python blocks have `statekit`, `np` and `dataclasses` imported, and may import the examples.
- Console blocks hold `$ ` commands for bash, each followed by all that it prints, in which `...`
  stands for any text. `$STATEKIT` is the checkout. `sh` blocks, which install things, are not run.

A comment after a top-level statement, on its last line or on the next, is checked:

    x.size();         // => 3                       its repr; in C++, a string stands for itself
    x.at(9);          // throws NotFoundError: text the class, and part of the message
    x.append(1)       # raises TypeError: text      the class and the text may be left out

HTML comments, which readers do not see, do the rest:

    <!-- cpp: struct Model { int width; }; -->      a hidden block, to set the scene or to check.
    <!-- python: assert run.step == 8 -->           It may span lines.
    <!-- from examples/train.cpp -->                the next block is not run, but quotes this file,
                                                    which is tested; a `// ...` line skips some
    <!-- file train.py -->                          the next block is written to this file, or edits
                                                    it if it is a `diff`, with `@@` between hunks
    <!-- interop -->                                the next block needs torch or dask

A Python block whose code has the word `torch` or `dask` needs no `interop` mark. Such blocks,
hidden ones too, run in `./dev interop`, with `torch` imported, and see only one another. So does
all of a page that has a file which imports torch.

To try one page: `./dev test docs` builds all the C++ as the extension `docs_pages`; with that and
`statekit` on the path, `python tests/docs/run_page.py [--interop] docs/NAME.md` runs the page. One
with no C++ needs no extension, and nor does `--interop`.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from pages import ROOT, PageError, all_pages, read_blocks


def run(page, *options):
    command = [sys.executable, Path(__file__).with_name("run_page.py"), *options, page]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("page", all_pages(), ids=lambda page: page.name)
def test_the_code_on_a_page_runs(page):
    result = run(page)
    assert result.returncode == 0, result.stdout + result.stderr


def prose(page):
    return re.sub(r"^ *```.*?^ *```$", "", page.read_text(), flags=re.M | re.S)


@pytest.mark.parametrize("page", all_pages(), ids=lambda page: page.name)
def test_a_page_is_listed_and_its_links_lead_somewhere(page):
    listing = page.with_name("index.md")
    if page == listing or not listing.exists():
        listing = ROOT / "README.md"
    assert page == listing or f"({page.relative_to(listing.parent)})" in prose(listing)
    text = re.sub(r"`[^`]*`", "", prose(page))
    for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target).lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```c++\nint x;\n```", "unknown language"),
        ("```pycon\n>>> 1\n```", "unknown language"),
        ("```\nsk::save(path, x);\n```", "looks like code"),
        ("```text\nimport statekit\n```", "looks like code"),
        ("~~~cpp\nint x;\n~~~", "backticks"),
        ("```cpp\nint x;", "backticks"),
        ("<!-- skip -->\n```cpp\nint x;\n```", "unknown comment"),
        ("<!-- from examples/readme.cpp -->\n```cpp\nint absent;\n```", "lacks"),
    ],
)
def test_no_block_goes_untested(tmp_path, text, complaint):
    (tmp_path / "page.md").write_text(text + "\n")
    with pytest.raises(PageError, match=complaint):
        read_blocks(tmp_path / "page.md")


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        ("1 + 1  # => 3", "expected 3, found 2"),
        ("1 + 1\n# raises", "nothing was raised"),
        ("{}[1]  # raises TypeError", "found KeyError"),
        ("if True:\n    1  # => 2\n    pass", "top-level statement"),
    ],
)
def test_a_false_claim_fails(tmp_path, code, complaint):
    (tmp_path / "page.md").write_text(f"```python\n{code}\n```\n")
    result = run(tmp_path / "page.md")
    assert result.returncode != 0
    assert complaint in result.stderr


@pytest.mark.parametrize(
    ("edit", "printed", "complaint"),
    [
        ("-b\n+c", "a\nb\na", "printed:\na\nc\na"),
        ("-b\n+c", "...b...", "printed"),
        ("-a\n+c", "", "2 times"),
        ("-d\n+c", "", "0 times"),
    ],
)
def test_a_tutorial_that_cannot_be_followed_fails(tmp_path, edit, printed, complaint):
    (tmp_path / "page.md").write_text(
        f"<!-- file x -->\n```text\na\nb\na\n```\n<!-- file x -->\n```diff\n{edit}\n```\n"
        f"```console\n$ cat x\n{printed}\n```\n"
    )
    result = run(tmp_path / "page.md")
    assert result.returncode != 0
    assert complaint in result.stderr
