"""Usage: generate.py OUTPUT [PAGE...]. Writes the C++ of the manual as one Python extension.

One translation unit compiles the library's templates once. Each page gets a namespace, in which its
declarations come first and its statements make up one function.
"""

import re
import sys
from pathlib import Path

from pages import PageError, all_pages, name_of, read_blocks

TEXT_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])\'|/\*.*?\*/|//.*')
CLAIM = re.compile(r"// (?:=> (?P<repr>.*)|throws (?P<error>\w+Error)(?:: (?P<text>.*))?)")
DECLARATION = re.compile(
    r"(#|(namespace|struct|class|enum|template|using|static_assert|STATEKIT_\w+)\b)"
    r"|(?!(for|if|while|switch|try|do)\b)\w.*\}$",  # A function.
    re.S,
)
SPECIALISATION = re.compile(r"template\s*<[^{;]*\bstruct (statekit|sk|std)::")


def split(block):
    """Yields the line, text and bare code of each top-level declaration or statement."""
    lines = block.code.splitlines()
    start, code = 0, ""
    for end, line in enumerate(lines, 1):
        code = (code + "\n" + TEXT_OR_COMMENT.sub("", line)).strip()
        closed = sum(map(code.count, "({[")) == sum(map(code.count, ")}]"))
        goes_on = end < len(lines) and CLAIM.match(lines[end])
        if closed and not goes_on and (code.startswith("#") or code.endswith((";", "}"))):
            yield block.line + start, "\n".join(lines[start:end]), code
            start, code = end, ""
    if code:
        yield block.line + start, "\n".join(lines[start:]), code


def checked(text, where):
    """The statement, made to check what its comment claims."""
    if not (claim := CLAIM.search(text)):
        return text
    statement = re.fullmatch(r"(.*);\s*", text[: claim.start()], re.S)
    if not statement or text[claim.end() :]:
        raise PageError(f"{where}: a claim must follow a top-level statement")
    if claim["repr"]:
        return f'docs::expect(({statement[1]}), R"~({claim["repr"]})~", "{where}");'
    action = f"[&] {{ {statement[1]}; }}"
    message = f'R"~({claim["text"] or ""})~"'
    return f'docs::expect_error<sk::{claim["error"]}>({action}, {message}, "{where}");'


def translate(page, includes):
    name, declarations, statements, types = name_of(page), [], [], []
    blocks = [block for block in read_blocks(page) if block.language == "cpp"]
    for block in blocks:
        if block.interop:
            raise PageError(f"{page}:{block.line}: C++ does not run in the interop tests")
        statements.append("{ run_until_cpp();")
        for line, text, code in split(block):
            place = f'#line {line} "{page}"\n'
            if code.startswith("#include"):
                includes.append(place + text)
            elif not DECLARATION.match(code):
                statements.append(place + checked(text, f"{page.name}:{line}"))
            elif CLAIM.search(text):
                raise PageError(f"{page}:{line}: a claim must follow a top-level statement")
            elif SPECIALISATION.match(code):
                # It has to stand outside the page's namespace, so the page's types are qualified.
                declarations += ["}", *(f"#define {each} {name}::{each}" for each in types)]
                declarations += [place + text, *(f"#undef {each}" for each in types)]
                declarations.append(f"namespace {name} {{")
            else:
                declarations.append(place + text)
                types += re.findall(r"\b(?:struct|class|enum) (\w+) (?:final )?[{:]", code)
                if module := re.match(r"PYBIND11_MODULE\((\w+)", code):
                    statements.append(f'docs::add_module("{module[1]}", module_{module[1]});')
                elif code.startswith("int main()"):
                    declarations[-1] = re.sub(r"\}\s*$", "return 0; }", declarations[-1])
                    statements.append(f'docs::expect(main(), "0", "{page.name}:{line}");')
    run = ["void run_page(const py::function& run_until_cpp) {", *statements, "}" * len(blocks)]
    return [f"namespace {name} {{", *declarations, *run, "}}"]


def generate(pages):
    includes = [f'#include "{Path(__file__).resolve().with_name("harness.hpp")}"']
    code = [line for page in pages for line in translate(page, includes)]
    entries = [f'm.def("{name}", &{name}::run_page);' for name in map(name_of, pages)]
    module = ["void define_pages(py::module_& m) {", *entries, "}"]
    return "\n".join(includes + code + module) + "\n"


if __name__ == "__main__":
    output = Path(sys.argv[1])
    source = generate([Path(page).resolve() for page in sys.argv[2:]] or all_pages())
    if not output.exists() or output.read_text() != source:  # Spares a rebuild.
        output.write_text(source)
