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

from pages import PageError, name_of, read_blocks

CLAIM = re.compile(r"# (?:=> (?P<repr>.*)|raises\b ?(?:(?P<error>\w+)(?:: (?P<text>.*))?)?)")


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
    for session in sessions:
        command, _, expected = session.partition("\n")
        if before or not command.startswith("statekit "):
            raise PageError(f"{page}:{block.line}: expected `$ statekit`; mark other commands sh")
        words = [sys.executable, "-m", *shlex.split(command, comments=True)]
        found = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if found.stdout.strip() != expected.strip():
            raise PageError(f"{page}:{block.line}: `{command}` printed:\n{found.stdout}")


def run_page(page, interop):
    waiting = [block for block in read_blocks(page) if block.interop == interop]
    # As in a script, so that what the page defines can be pickled.
    script = sys.modules["__main__"] = types.ModuleType("__main__")
    exec("import dataclasses, numpy as np, statekit" + ", torch" * interop, vars(script))

    def run_until_cpp():
        while waiting and (block := waiting.pop(0)).language != "cpp":
            if block.language == "python":
                run_python(block, page, vars(script))
            else:
                run_console(block, page)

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
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        run_page(arguments.page, arguments.interop)
