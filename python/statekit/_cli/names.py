"""Choosing and changing leaves by their dotted names."""

import fnmatch
import re
from collections.abc import Sequence

import statekit
from statekit._display.summary import counted
from statekit._native import _Node
from statekit._text import brief


def _matcher(pattern: str) -> re.Pattern[str]:
    """A pattern stands for the names that it matches, and for all that lies below them."""
    return re.compile(f"{fnmatch.translate(pattern)}|{fnmatch.translate(pattern + '.*')}")


def filtered(
    tree: _Node, include: Sequence[str], exclude: Sequence[str]
) -> tuple[_Node, list[str]]:
    """The leaves that the patterns choose, and a note for each pattern that matches nothing."""
    if not include and not exclude:
        return tree, []
    names = [name for name, _ in tree.leaves()]
    matches = {each: set(filter(_matcher(each).match, names)) for each in (*include, *exclude)}
    chosen = {name for pattern in include for name in matches[pattern]} if include else set(names)
    chosen.difference_update(*(matches[pattern] for pattern in exclude))
    if not chosen:
        raise statekit.NotFoundError("the patterns leave nothing; statekit inspect shows the names")
    notes = [f"no name matches {pattern!r}" for pattern, found in matches.items() if not found]
    return tree.keeping([name in chosen for name in names]), notes


def with_state_dicts(tree: _Node) -> tuple[_Node, list[str], list[str]]:
    """Each whole module as its state dict, with the notes and the losses."""
    try:
        flat, modules = tree.with_state_dicts()
    except statekit.ConversionError as error:
        return tree, [f"kept the attributes of a whole module, and not its keys: {error}"], []
    if not modules:
        return tree, [], []
    kept = {"", *(leaf.view() for _, leaf in flat.leaves())}
    lost = [name for name, leaf in tree.leaves() if leaf.view() not in kept]
    loss = f"left out {counted(len(lost), 'tensor')} that no state dict has: {brief(lost)}"
    note = f"took the state dict of {counted(modules, 'whole module')}"
    return flat, [note], [loss] if lost else []


def without_ties(tree: _Node) -> tuple[_Node, list[str]]:
    """Keeps the first name of each tensor that has several. A note tells of each other one."""
    first_names: dict[str, str] = {}
    is_kept, notes = [], []
    for name, node in tree.leaves():
        view = node.view()
        is_kept.append(view not in first_names)
        if not is_kept[-1]:
            notes.append(f"dropped {name}, which is tied to {first_names[view]}")
        elif view:
            first_names[view] = name
    return tree.keeping(is_kept), notes


def _replaced(name: str, old: str, new: str) -> str | None:
    """``name`` with the first run of its parts that spells ``old`` replaced, if there is one."""
    padded, wanted = f".{name}.", f".{old.removeprefix('^').strip('.')}."
    if old == "^":
        at, wanted = 0, "."
    elif (at := padded.find(wanted)) == -1 or (at != 0 and old.startswith("^")):
        return None
    return ".".join(filter(None, (padded[1:at], new.strip("."), padded[at + len(wanted) : -1])))


def renamed(tree: _Node, rules: Sequence[tuple[str, str]]) -> tuple[_Node, list[str]]:
    """One dict by the new names, and a note for each rule that changes nothing."""
    unused = dict.fromkeys(rules)

    def rename(name: str) -> str:
        for rule in rules:
            if (changed := _replaced(name, *rule)) is not None:
                name = changed
                unused.pop(rule, None)
        return name

    tree = tree.renamed(rename)
    return tree, [f"no name has {old!r} to rename" for old, _ in unused]
