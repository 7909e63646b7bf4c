"""Runs the manual's blocks that need torch or dask. tests/docs/test_pages.py has the convention."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"
pages = runpy.run_path(str(DOCS / "pages.py"))


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in pages["all_pages"]()
        if any(block.interop for block in pages["read_blocks"](page))
    ],
    ids=lambda page: page.name,
)
def test_the_code_on_a_page_runs(page):
    subprocess.run([sys.executable, DOCS / "run_page.py", "--interop", page], check=True)
