"""Finds the public names with neither Doxygen nor Griffe, so that it sees what those two miss."""

import ast
import pkgutil
import re
from pathlib import Path

import tree_sitter
import tree_sitter_cpp

ROOT = Path(__file__).resolve().parents[2]
PARSER = tree_sitter.Parser(tree_sitter.Language(tree_sitter_cpp.language()))
TYPES = {"class_specifier", "struct_specifier", "union_specifier", "enum_specifier"}
NAMED = {"alias_declaration", "concept_definition", "enumerator"}
DECLARATIONS = {"declaration", "field_declaration", "function_definition", "type_definition"}
NAMES = {"identifier", "field_identifier", "type_identifier", "operator_name"}
NO_NEW_NAME = {"qualified_identifier", "template_function", "destructor_name"}


def text(node):
    return node.text.decode()


def declared_name(node):
    while node.type not in NAMES | NO_NEW_NAME:
        if node.type == "operator_cast":
            return "operator " + text(node.child_by_field_name("type"))
        node = node.child_by_field_name("declarator") or node.named_children[0]
    return text(node) if node.type in NAMES else None


def is_routine(name, declarator, scope):
    """Whether it is a default constructor, or copies or moves. Those are no names of their own."""
    cls = scope.split("::")[-2]
    own = rf"\((const )?({cls}&{{0,2}}( \w+)?)?\)"
    return name in (cls, "operator=") and re.search(own, text(declarator))


def names_in(node, scope):
    name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
    if node.type == "ERROR":
        raise SyntaxError(f"cannot parse {text(node)[:200]}")
    if node.type == "namespace_definition":
        if "detail" not in text(name).split("::"):
            yield from names_in(body, f"{scope}{text(name)}::")
    elif node.type in TYPES:
        if body and name.type in NAMES:  # Neither a forward declaration nor a specialisation.
            yield scope + text(name)
            is_public = node.type != "class_specifier"
            for member in body.named_children:
                if member.type == "access_specifier":
                    is_public = text(member) == "public"
                elif is_public:
                    yield from names_in(member, f"{scope}{text(name)}::")
    elif node.type in NAMED:
        yield scope + text(name)
    elif node.type in DECLARATIONS:
        if (type_ := node.child_by_field_name("type")) and type_.type in TYPES:
            yield from names_in(type_, scope)
        for declarator in node.children_by_field_name("declarator"):
            if (name := declared_name(declarator)) and not is_routine(name, declarator, scope):
                yield scope + name
    elif node.type not in ("template_parameter_list", "requires_clause"):
        for child in node.named_children:
            yield from names_in(child, scope)


def names_in_header(source):
    macros = re.findall(r"^# *define (?!STATEKIT_DETAIL_)(\w+)", source, re.M)
    source = re.sub(r"^#(.*\\\n)*.*", "", source, flags=re.M)
    # The parser knows neither braces as a default argument, nor these macros.
    source = re.sub(r"= \{[^{}]*\}(?=[,)])", "= 0", source)
    tree = PARSER.parse(re.sub(r"\w+_TYPE_CASTER\([^;]*?\);?$", "", source, flags=re.M).encode())
    return {*macros, *names_in(tree.root_node, "")}


def cpp_names():
    headers = ROOT / "include/statekit"
    names = set()
    for header in [*headers.glob("*.hpp"), *headers.glob("*/*.hpp")]:
        try:
            names |= names_in_header(header.read_text())
        except SyntaxError as error:
            raise SyntaxError(f"{header}: {error}") from None
    return names


def members_of(cls):
    """What it defines itself, apart from the methods that it borrows from `collections.abc`."""
    own = {**vars(cls).get("__annotations__", {}), **vars(cls)}
    return [
        name
        for name, member in own.items()
        if not name.startswith("_") and getattr(member, "__module__", "") != "collections.abc"
    ]


def names_in_submodule(name, path):
    """Read and not imported, since it may need torch."""
    files = path.parent.rglob("*.py") if path.name == "__init__.py" else [path]
    classes = {
        node.name: node
        for file in files
        for node in ast.parse(file.read_text()).body
        if isinstance(node, ast.ClassDef)
    }
    exported = re.search(r"^__all__ = (\[.*?\])", path.read_text(), re.M | re.S)
    assert exported, f"{name} needs an __all__"
    yield name
    for each in ast.literal_eval(exported[1]):
        yield f"{name}.{each}"
        for member in classes[each].body if each in classes else []:
            if isinstance(member, ast.FunctionDef) and not member.name.startswith("_"):
                yield f"{name}.{each}.{member.name}"


def python_names():
    import statekit
    from statekit._checkpoint import Checkpoint

    things = {f"statekit.{name}": getattr(statekit, name) for name in [*statekit.__all__, "open"]}
    things["statekit._checkpoint.Checkpoint"] = Checkpoint  # What `open` gives.
    names = set(things)
    for name, thing in things.items():
        if isinstance(thing, type) and name.endswith(f".{thing.__name__}"):
            names |= {f"{name}.{member}" for member in members_of(thing)}
    for module in pkgutil.iter_modules([ROOT / "python/statekit"], "statekit."):
        if not module.name.startswith("statekit._"):
            path = Path(module.module_finder.find_spec(module.name).origin)
            names |= set(names_in_submodule(module.name, path))
    return names
