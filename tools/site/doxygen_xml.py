"""The public names of the C++ headers, with their declarations and comments, from Doxygen."""

import functools
import html
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element, parse

HEADERS = Path(__file__).resolve().parents[2] / "include/statekit"
MARKDOWN = {"para": "{}\n\n", "listitem": "- {}\n", "itemizedlist": "\n\n{}"}


@dataclass
class Declaration:
    name: str  # With its namespaces and its class.
    kind: str  # In Doxygen's words.
    header: str
    line: int
    code: str
    text: str  # Markdown.
    members: list["Declaration"] = field(default_factory=list)


def is_public(name: str) -> bool:
    """A specialisation, such as `adapt<T>`, has no name of its own."""
    is_ours = name.startswith(("statekit::", "STATEKIT_"))
    return is_ours and not re.search(r"\bdetail\b|_DETAIL_|<", name.partition("operator")[0])


def code_in(node: Element, tag: str) -> str:
    return " ".join("".join(next(node.iterfind(tag), Element("")).itertext()).split())


def escaped(text: str | None) -> str:
    return html.escape(text or "", quote=False)


def markdown(node: Element) -> str:
    if node.tag == "computeroutput":
        return f"`{''.join(node.itertext())}`"
    inner = escaped(node.text) + "".join(markdown(each) + escaped(each.tail) for each in node)
    return MARKDOWN.get(node.tag, "{}").format(inner.strip())


def comment(node: Element) -> str:
    parts = [*node.findall("briefdescription"), *node.findall("detaileddescription")]
    return "\n\n".join(map(markdown, parts)).strip()


def template_head(node: Element) -> str:
    parameters = [
        f"{code_in(each, 'type')} {code_in(each, 'declname')}"
        + (f" = {default}" if (default := code_in(each, "defval")) else "")
        for each in node.iterfind("templateparamlist/param")
    ]
    head = f"template <{', '.join(parameters)}> " if parameters else ""
    clause = code_in(node, "requiresclause")
    return f"{head}requires {clause} " if clause and "detail::" not in clause else head


def member_code(node: Element) -> str:
    name, kind, type_ = code_in(node, "name"), node.get("kind"), code_in(node, "type")
    if kind == "define":
        parameters = ", ".join(code_in(each, "defname") for each in node.iterfind("param"))
        return f"#define {name}({parameters})" if parameters else f"#define {name}"
    if kind == "enum":
        scoped = "class" if node.get("strong") == "yes" else ""
        return f"enum {scoped} {name}{type_ and ' : ' + type_};"
    if kind == "typedef":
        return f"{template_head(node)}using {name} = {type_};"
    words = [word for word in ("static", "explicit", "constexpr") if node.get(word) == "yes"]
    words += ["virtual"] * (node.get("virt", "non-virtual") != "non-virtual")
    words += ["friend"] * (kind == "friend")
    type_ = re.sub(r"\b(constexpr|friend|static)\b", "", type_)
    rest = code_in(node, "argsstring") + code_in(node, "initializer")
    return f"{template_head(node)}{' '.join(words)} {type_} {name}{rest};"


def declared(node: Element, name: str, code: str, members: list[Declaration]) -> Declaration:
    place = next(node.iterfind("location")).attrib
    header = place.get("declfile", place["file"])
    line = int(place.get("declline", place["line"]))
    return Declaration(name, node.attrib["kind"], header, line, code, comment(node), members)


def is_routine(node: Element, scope: str) -> bool:
    """Whether it makes, copies, moves or destroys its class, and has no comment to say more."""
    cls = scope.removesuffix("::").rpartition("::")[2]
    types = ",".join(code_in(each, "type") for each in node.iterfind("param"))
    name = code_in(node, "name")
    if (
        node.get("kind") == "function"
        and not code_in(node, "type")
        and name.isidentifier()
        and name != cls
    ):
        return True  # A base's constructor, which `using` brings in.
    is_special = name in (cls, f"~{cls}", "operator=")
    return is_special and not comment(node) and re.sub(r"const |\W", "", types) in ("", cls)


def members_of(compound: Element, scope: str) -> Iterator[Declaration]:
    for node in compound.iterfind("sectiondef/memberdef[@prot='public']"):
        name = scope + code_in(node, "name")
        is_friend_class = node.get("kind") == "friend" and node.find("param") is None
        if is_public(name) and not is_friend_class and not is_routine(node, scope):
            values = [
                Declaration(f"{name}::{code_in(each, 'name')}", "", "", 0, "", comment(each))
                for each in node.iterfind("enumvalue")
            ]
            yield declared(node, name, member_code(node), values)


def public_bases(compound: Element, compounds: dict[str, Element]) -> Iterator[str]:
    """An internal base stands for its own bases."""
    for base in compound.iterfind("basecompoundref[@prot='public']"):
        if "detail::" not in (base.text or ""):
            yield "public " + (base.text or "").removeprefix("statekit::")
        elif (known := compounds.get(base.get("refid", ""))) is not None:
            yield from public_bases(known, compounds)


def class_of(compound: Element, compounds: dict[str, Element]) -> Declaration:
    name = code_in(compound, "compoundname")
    inner = [
        compounds[each.attrib["refid"]] for each in compound.iterfind("innerclass[@prot='public']")
    ]
    members = [*members_of(compound, name + "::"), *(class_of(each, compounds) for each in inner)]
    bases = ", ".join(public_bases(compound, compounds))
    head = f"{template_head(compound)}{compound.get('kind')} {name.rpartition('::')[2]}"
    members.sort(key=lambda each: each.line)
    return declared(compound, name, f"{head}{bases and ' : ' + bases};", members)


def run_doxygen() -> dict[str, Element]:
    headers = " ".join(f'"{each}"' for each in [*HEADERS.glob("*.hpp"), *HEADERS.glob("*/*.hpp")])
    settings = Path(__file__).with_name("Doxyfile").read_text()
    settings += f'INPUT = {headers}\nSTRIP_FROM_PATH = "{HEADERS}"\n'
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["doxygen", "-"], input=settings, text=True, cwd=folder, check=True)
        files = sorted(Path(folder).glob("xml/*.xml"))
        return {
            each.attrib["id"]: each for file in files for each in parse(file).iter("compounddef")
        }


@functools.cache
def declarations() -> list[Declaration]:
    """All that stands outside a class, in the order of its lines."""
    compounds, found = run_doxygen(), list[Declaration]()
    for compound in compounds.values():
        name, kind = code_in(compound, "compoundname"), compound.get("kind")
        if kind == "file":
            found += members_of(compound, "")
        elif kind == "concept" and is_public(name):
            code = code_in(compound, "initializer").replace(name, name.rpartition("::")[2], 1)
            found.append(declared(compound, name, code + ";", []))
        elif kind == "namespace" and is_public(name + "::"):
            found += members_of(compound, name + "::")
            inner = [compounds[each.attrib["refid"]] for each in compound.iterfind("innerclass")]
            found += [class_of(each, compounds) for each in inner]
    # A newer Doxygen repeats a type, with its comment, where an outer namespace has a `using`.
    types = [each for each in found if each.kind in ("class", "struct", "enum") and each.text]
    homes = {each.text: each.name for each in sorted(types, key=lambda each: len(each.name))}
    for each in types:
        home = homes[each.text]
        if home != each.name and home.split("::")[-1] == each.name.split("::")[-1]:
            found.remove(each)
    return sorted((each for each in found if is_public(each.name)), key=lambda each: each.line)
