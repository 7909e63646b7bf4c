"""A MkDocs hook: `::: cpp HEADER...` on a page becomes the entries of those public headers.

A header is a path or a pattern below include/statekit/. A pattern leaves out what any page names in
full. The markup is that of mkdocstrings, so that both languages look and link alike.
"""

import functools
import re
import subprocess
from collections.abc import Iterator
from itertools import groupby
from typing import Any, cast

from doxygen_xml import HEADERS, Declaration, declarations
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.pages import Page
from mkdocs_autorefs import AutorefsPlugin

DIRECTIVE = re.compile(r"^::: cpp (.+)$", re.M)
INTERNAL = re.compile(r"(?:statekit::)?detail::(?:\w+::)*(\w+)(?:<(?:[^<>]|<[^<>]*>)*>)?(\(\))?")
PAGES = HEADERS.parents[1] / "docs"
SEPARATOR = "\n// ----\n"


def in_words(internal: re.Match[str]) -> str:
    """A comment that says what an internal name stands for: `/* input stream */`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", internal[1]).lower().removeprefix("is ")
    return f"/* {'...' if internal[2] else words} */"


@functools.cache
def formatted() -> dict[str, str]:
    """Each declaration, as clang-format lays it out for a narrow column."""

    def walk(among: list[Declaration]) -> Iterator[str]:
        for each in among:
            yield each.code
            yield from walk(each.members)

    codes = sorted(set(walk(declarations())) - {""})
    style = "{BasedOnStyle: Google, ColumnLimit: 80, DerivePointerAlignment: false}"
    command = ["clang-format", "--style", style]
    text = subprocess.check_output(command, input=SEPARATOR.join(codes), text=True)
    laid_out = (INTERNAL.sub(in_words, each).strip() for each in text.split(SEPARATOR))
    return dict(zip(codes, laid_out, strict=True))


def by_name(among: list[Declaration]) -> Iterator[list[Declaration]]:
    """Overloads together, where the first one stands."""
    for name in dict.fromkeys(each.name for each in among):
        yield [each for each in among if each.name == name]


def runs(overloads: list[Declaration]) -> Iterator[list[Declaration]]:
    """An overload with no comment shares that of the one before it."""
    comments = 0
    numbered = [(comments := comments + bool(each.text), each) for each in overloads]
    for _, run in groupby(numbered, key=lambda pair: pair[0]):
        yield [each for _, each in run]


def entry(overloads: list[Declaration], level: int, label: str) -> Iterator[str]:
    first = overloads[0]
    title = "sk::" + first.name.removeprefix("statekit::") if "::" in first.name else first.name
    yield '<div class="doc doc-object" markdown>'
    yield f'{"#" * level} `{title}` {{ id="{first.name}" data-toc-label="{label}" .doc-heading }}'
    yield '<div class="doc doc-contents" markdown>'
    for run in runs(overloads):
        yield "```cpp\n" + "\n".join(formatted()[each.code] for each in run) + "\n```"
        yield run[0].text
    if first.kind == "enum":
        rows = [
            f'| `{each.name.rpartition("::")[2]}`{{ id="{each.name}" }} | {each.text} |'
            for each in first.members
        ]
        yield "\n".join(["| Enumerator | Meaning |", "|---|---|", *rows])
    if level == 3:
        yield f'<small class="doc-header">In `<statekit/{first.header}>`</small>'
    for member in by_name(first.members if first.kind != "enum" else []):
        yield from entry(member, level + 1, member[0].name.removeprefix(first.name + "::"))
    yield "</div>\n</div>"


def headers_for(word: str) -> list[str]:
    found = sorted(str(each.relative_to(HEADERS)) for each in HEADERS.glob(word))
    if not found:
        raise PluginError(f"expected a header of include/statekit/, found {word}")
    if "*" not in word:
        return found
    lines = [line for page in PAGES.rglob("*.md") for line in DIRECTIVE.findall(page.read_text())]
    return [each for each in found if each not in " ".join(lines).split()]


def entries(directive: re.Match[str]) -> str:
    headers = [header for word in directive[1].split() for header in headers_for(word)]
    chosen = [each for header in headers for each in declarations() if each.header == header]
    return "\n\n".join(
        part
        for overloads in by_name(chosen)
        for part in entry(overloads, 3, overloads[0].name.removeprefix("statekit::"))
    )


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, **_: Any) -> str:
    markdown = DIRECTIVE.sub(entries, markdown)
    references = cast(AutorefsPlugin, config.plugins["autorefs"])
    for name in re.findall(r'\{ id="(.+?)"', markdown):
        references.register_anchor(page, name)
    return markdown
