"""Runs the blocks of one page. test_pages.py states the convention."""

import argparse
import ast
import importlib
import os
import re
import shlex
import subprocess
import sys
import tempfile
import types
from pathlib import Path

from pages import ROOT, PageError, name_of, read_blocks

CLAIM = re.compile(r"# (?:=> (?P<repr>.*)|raises\b ?(?:(?P<error>\w+)(?:: (?P<text>.*))?)?)")
# The package is in a build folder and not installed, so there is no `statekit` program.
SHELL_FUNCTIONS = f"""
python() {{ {shlex.quote(sys.executable)} -u "$@"; }}
statekit() {{ python -m statekit "$@"; }}
"""


def run_statement(statement, claim, page, names):
    where = f"{page}:{statement.lineno}"
    code = compile(ast.Module([statement], []), str(page), "exec")
    if not claim:
        exec(code, names)
    elif claim["repr"]:
        if not isinstance(statement, ast.Expr):
            raise PageError(f"{where}: `=>` follows an expression")
        found = repr(eval(compile(ast.Expression(statement.value), str(page), "eval"), names))
        if found != claim["repr"]:
            raise PageError(f"{where}: expected {claim['repr']}, found {found}")
    else:
        try:
            exec(code, names)
        except Exception as error:
            classes = [cls.__name__ for cls in type(error).__mro__]
            # Without a class, a name that the page forgot to define would pass.
            fits = claim["error"] in classes if claim["error"] else "NameError" not in classes
            if not fits or (claim["text"] or "") not in str(error):
                raise PageError(f"{where}: {claim[0]}, found {classes[0]}: {error}") from error
        else:
            raise PageError(f"{where}: nothing was raised")


def run_python(block, page, names):
    source = "\n" * (block.line - 1) + block.code
    claims = {}
    for number, line in enumerate(source.splitlines(), 1):
        if claim := CLAIM.search(line):
            claims[number - (claim.start() == 0)] = claim
    for statement in ast.parse(source, str(page)).body:
        run_statement(statement, claims.pop(statement.end_lineno, None), page, names)
    if claims:
        raise PageError(f"{page}:{min(claims)}: a claim must follow a top-level statement")


def run_console(block, page):
    before, *sessions = re.split(r"^\$ ", block.code, flags=re.M)
    if before:
        raise PageError(f"{page}:{block.line}: expected `$ ` and a command")
    for session in sessions:
        command, expected = re.split(r"(?<!\\)\n", session, maxsplit=1)
        words = ["bash", "-c", SHELL_FUNCTIONS + command]
        found = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        pattern = ".*".join(map(re.escape, expected.strip().split("...")))
        if not re.fullmatch(pattern, found.stdout.strip(), re.S):
            raise PageError(f"{page}:{block.line}: `{command}` printed:\n{found.stdout}")


def apply_diff(block, page):
    """Each hunk must have exactly one place in the file, so that a reader can find it too."""
    text = "\n" + Path(block.file).read_text()
    for hunk in re.split(r"^@@.*\n", block.code, flags=re.M):
        lines = hunk.splitlines()
        old, new = (
            "\n" + "".join(line[1:] + "\n" for line in lines if not line.startswith(other))
            for other in "+-"
        )
        if (count := text.count(old)) != 1:
            raise PageError(f"{page}:{block.line}: {block.file} has this {count} times:{old}")
        text = text.replace(old, new)
    Path(block.file).write_text(text[1:])


def run_page(page, interop):
    waiting = [block for block in read_blocks(page) if block.interop == interop]
    # As in a script, so that what the page defines can be pickled.
    script = sys.modules["__main__"] = types.ModuleType("__main__")
    exec("import dataclasses, numpy as np, statekit" + ", torch" * interop, vars(script))

    def run_until_cpp():
        while waiting and (block := waiting.pop(0)).language != "cpp":
            if block.language == "python":
                run_python(block, page, vars(script))
            elif block.language == "console":
                run_console(block, page)
            elif block.language == "diff":
                apply_diff(block, page)
            else:
                Path(block.file).write_text(block.code)

    if any(block.language == "cpp" for block in waiting):
        getattr(importlib.import_module("docs_pages"), name_of(page))(run_until_cpp)
    if any(block.language == "cpp" for block in waiting):
        raise PageError(f"{page}: docs_pages lacks some of its blocks; build it again")
    run_until_cpp()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=lambda text: Path(text).resolve())
    parser.add_argument("--interop", action="store_true", help="run the blocks that need torch")
    arguments = parser.parse_args()
    os.environ["PYTHONPATH"] = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)
    os.environ["STATEKIT"] = str(ROOT)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        run_page(arguments.page, arguments.interop)
