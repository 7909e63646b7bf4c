"""A seeded state machine does the same to live containers and to plain lists, dicts and sets."""

import copy
import random
from dataclasses import dataclass, field

import live_probe
import pytest

import statekit


@dataclass
class Part:
    size: int = 0
    marks: list = field(default_factory=list)


def bound(value):
    if isinstance(value, Part):
        return live_probe.Part(value.size, value.marks)
    if isinstance(value, dict):
        return {key: bound(each) for key, each in value.items()}
    return [bound(each) for each in value] if isinstance(value, list) else value


def outcome(action, *arguments):
    try:
        return action(*arguments)
    except (IndexError, KeyError, ValueError) as error:
        return next(kind for kind in (IndexError, KeyError, ValueError) if isinstance(error, kind))


def by_size(element):
    return element.size if hasattr(element, "size") else repr(element)


class Machine:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.engine = live_probe.Engine()
        self.makers = {
            "tokens": self.number,
            "parts": self.part,
            "rows": self.numbers,
            "owned": self.part,
            "names": self.text,
            "mask": lambda: self.random.random() < 0.5,
            "named": self.part,
            "by_id": self.numbers,
        }
        self.model = {name: [] for name in self.makers} | {"named": {}, "by_id": {}, "tags": set()}
        self.handles = []  # Each with the model's object, and what makes its elements.

    def number(self):
        return self.random.randrange(12)

    def text(self):
        return self.random.choice("abcdef") * 20

    def numbers(self):
        return [self.number() for _ in range(self.random.randrange(4))]

    def part(self):
        return Part(self.number(), self.numbers())

    def list_action(self, make):
        index, other = self.random.randint(-6, 6), self.random.randint(-6, 6)
        where = slice(index, other, self.random.choice([None, None, 2, -1, -2]))
        many = [make() for _ in range(self.random.randrange(4))]
        return self.random.choice(
            [
                (lambda it, new: it.append(new), make()),
                (lambda it, new: it.insert(index, new), make()),
                (lambda it, new: it.__setitem__(index, new), make()),
                (lambda it, new: it.extend(new), many),
                (lambda it, new: it.__setitem__(where, new), many),
                (lambda it, _: it.__delitem__(where), None),
                (lambda it, _: it.__delitem__(index), None),
                (lambda it, _: it.pop(index), None),
                (lambda it, _: it[where], None),
                (lambda it, new: it.remove(new), make()),
                (lambda it, _: it.reverse(), None),
                (lambda it, _: it.sort(key=by_size, reverse=index < 0), None),
            ]
        )

    def dict_action(self, make, make_key):
        key, many = make_key(), {make_key(): make() for _ in range(3)}
        return self.random.choice(
            [
                (lambda it, new: it.__setitem__(key, new), make()),
                (lambda it, new: it.setdefault(key, new), make()),
                (lambda it, new: it.update(new), many),
                (lambda it, _: it.__delitem__(key), None),
                (lambda it, _: it.pop(key), None),
                (lambda it, _: it.get(key), None),
                (lambda it, _: it.clear() if len(it) > 4 else None, None),
            ]
        )

    def set_action(self):
        name = self.random.choice(["add", "discard", "remove", "__contains__"])
        bulk = self.random.choice(["__ior__", "__iand__", "__isub__", "__ixor__"])
        many = {self.text() for _ in range(3)}
        if self.random.random() < 0.5:
            return lambda it, new: getattr(it, name)(new), self.text()
        return lambda it, new: getattr(it, bulk)(new), many

    def is_held(self, wanted):
        pending = list(self.model.values())
        while pending:
            if (each := pending.pop()) is wanted:
                return True
            if isinstance(each, Part | list | dict):
                inner = vars(each) if isinstance(each, Part) else each
                pending += inner.values() if isinstance(inner, dict) else inner
        return False

    def take_handle(self, live, plain):
        if isinstance(plain, Part):
            self.handles.append((live.marks, plain.marks, self.number))
        elif plain and not isinstance(plain, set):
            key = self.random.choice(list(plain if isinstance(plain, dict) else range(len(plain))))
            if isinstance(plain[key], Part | list):
                self.handles.append((live[key], plain[key], self.number))

    def change(self, live, plain, make):
        if isinstance(plain, Part):
            name, value = self.random.choice([("size", self.number()), ("marks", self.numbers())])
            action = (lambda it, new: setattr(it, name, new), value)
        elif isinstance(plain, dict):
            action = self.dict_action(make, self.text if make == self.part else self.number)
        else:
            action = self.list_action(make) if isinstance(plain, list) else self.set_action()
        act, given = action
        assert outcome(act, live, bound(given)) == bound(outcome(act, plain, given))

    def step(self):
        name = self.random.choice(list(self.model))
        target = (getattr(self.engine, name), self.model[name], self.makers.get(name))
        roll = self.random.random()
        if roll < 0.4 and self.handles:
            target = self.random.choice(self.handles)
        if roll > 0.95:
            self.engine.reallocate()
        elif roll > 0.92:
            self.model["parts"].append(Part(self.number()))
            self.engine.push_part(self.model["parts"][-1].size)
        elif roll > 0.89:
            self.handles.append(target)
            self.model[name] = copy.deepcopy(self.model[name])
            setattr(self.engine, name, bound(self.model[name]))
        elif not self.is_held(target[1]):
            with pytest.raises(statekit.Error, match="a change would be lost"):
                target[0].grow() if isinstance(target[1], Part) else target[0].clear()
        else:
            self.change(*target)
            self.take_handle(*target[:2])
        del self.handles[:-30]

    def check(self):
        for name, plain in self.model.items():
            assert getattr(self.engine, name) == bound(plain)
        for live, plain, _ in self.handles:
            assert live == bound(plain)


@pytest.mark.parametrize("seed", range(6))
def test_live_containers_and_their_handles_do_what_plain_ones_do(seed):
    machine = Machine(seed)
    held = set()
    for _ in range(400):
        machine.step()
        machine.check()
        held.update(machine.is_held(plain) for _, plain, _ in machine.handles[:1])
    assert held == {False, True}
