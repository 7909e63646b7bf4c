"""A MkDocs hook that makes links which are written for the repository hold in the site.

The README becomes the first page, and each example a page of its source. In the reference, the
name of a type in a comment becomes a link to its entry.
"""

import re
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[2]
LANGUAGES = {".cpp": "cpp", ".py": "python"}
TYPE_NAME = re.compile(r"(?<=[\s(])<code>([A-Z]\w+(?:(?:::|\.)\w+)?)</code>")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    readme = (ROOT / "README.md").read_text().replace("](docs/", "](")
    no_sidebar = "---\nhide: [navigation]\n---\n"  # It would list only this page.
    files.append(File.generated(config, "index.md", content=no_sidebar + readme))
    for example in sorted(ROOT.glob("examples/*")):
        if language := LANGUAGES.get(example.suffix):
            name = f"examples/{example.name}"
            head = f"---\nsearch:\n  exclude: true\n---\n# {name}\n"
            text = f"{head}\n````{language}\n{example.read_text()}````\n"
            unlisted = InclusionLevel.NOT_IN_NAV
            files.append(File.generated(config, f"{name}.md", content=text, inclusion=unlisted))
    return files


def unescaped(code: re.Match[str]) -> str:
    return code[0].replace("\\|", "|")


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    # In a table, GitHub needs a backslash before a bar in code, and MkDocs would show it.
    markdown = re.sub(r"(?m)^\|.*", lambda row: re.sub(r"`.*?`", unescaped, row[0]), markdown)
    to_top = "../" * page.file.src_uri.count("/")
    return re.sub(r"\]\((?:\.\./)*(examples/[\w.]+)", rf"]({to_top}\1.md", markdown)


def on_page_content(html: str, page: Page, **_: Any) -> str:
    """An optional reference stays plain text if nothing has that name."""
    for start, scope in (("reference/cpp-", "statekit::"), ("reference/python-", "statekit.")):
        if page.file.src_uri.startswith(start):
            return TYPE_NAME.sub(rf'<autoref identifier="{scope}\1" optional>\g<0></autoref>', html)
    return html
