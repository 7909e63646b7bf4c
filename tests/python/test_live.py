"""Live containers: changes take effect, obey the rules, and leave no handle dangling."""

import copy
import gc
import pickle
import random
import weakref
from collections.abc import MutableMapping, MutableSequence, MutableSet

import live_probe
import numpy as np
import pytest
from live_probe import Early, Engine, Part, Span

import statekit

needs_internals = pytest.mark.skipif(not live_probe.uses_internals, reason="needs the internals")


def sizes(parts):
    return [part.size for part in parts]


def with_parts(*given, **fields):
    return Engine(parts=[Part(size) for size in given], **fields)


def test_views_are_the_mutable_collections():
    engine = Engine(tokens=[1, 2], named={"a": Part(1)}, tags={"x"})
    assert isinstance(engine.tokens, MutableSequence)
    assert isinstance(engine.named, MutableMapping)
    assert isinstance(engine.tags, MutableSet)
    assert (engine.tokens, engine.named, engine.tags) == ([1, 2], {"a": Part(1)}, {"x"})
    assert [1, 2] == engine.tokens != [1]
    assert (repr(engine.tokens), repr(engine.tags)) == ("[1, 2]", "{'x'}")
    assert (engine.tokens + [3], [0] + engine.tokens) == ([1, 2, 3], [0, 1, 2])  # noqa: RUF005
    assert (engine.tags | {"y"}, {"x", "z"} - engine.tags) == ({"x", "y"}, {"z"})
    assert engine.named | {"b": 2} == {"a": Part(1), "b": 2}


def test_changes_reach_cpp_at_any_depth():
    engine = with_parts(1, rows=[[1]], maybe=[], spare=Part(), choice=[1], owned=[Part(), None])
    engine.parts[0].span.marks.append(2)
    engine.parts[0].marks += [3]
    engine.rows[0][0] = 4
    engine.by_id.setdefault(5, []).append(6)
    engine.maybe.append(7)
    engine.spare.size = 8
    engine.choice.append(9)
    engine.owned[0].marks.append(10)
    engine.mask += [True, False]
    engine.mask[1] = True
    engine.names.extend("ac")
    engine.names.insert(1, "b")
    engine.origin[-1] = 0.5
    assert engine == Engine(
        parts=[Part(1, [3], Span(0, [2]))],
        rows=[[4]],
        by_id={5: [6]},
        maybe=[7],
        spare=Part(8),
        choice=[1, 9],
        owned=[Part(0, [10]), None],
        mask=[True, True],
        names=["a", "b", "c"],
        origin=[0, 0, 0.5],
    )
    assert (Engine().maybe, Engine().choice, engine.owned[1]) == (None, 0, None)


def test_a_shared_element_is_the_object_itself():
    part, engine = Part(), Engine()
    engine.shared.append(part)
    assert engine.shared[0] is part
    assert engine.shared.pop() is part


def test_a_type_that_was_bound_earlier_keeps_its_frozen_copies():
    engine = Engine(queue=[Early([1])])
    with pytest.raises(statekit.Error, match="assign the field back"):
        engine.queue[0].marks.append(2)
    engine.queue[0].marks += [2]
    assert engine.queue == [Early([1, 2])]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda e: e.tokens.append("x"), r"tokens\[2\]: expected int32, found str"),
        (lambda e: e.tokens.extend([3, 2**40]), r"tokens\[1\]: .*int32"),
        (lambda e: e.tokens.extend(np.array([3, 2**40])), r"tokens\[1\]: .*int32"),
        (lambda e: e.tokens.__setitem__(-1, True), r"tokens\[1\]: .*found bool"),
        (lambda e: e.parts[0].marks.append(1.5), r"parts\[0\].marks\[0\]: "),
        (lambda e: setattr(e.parts[0], "size", None), r"parts\[0\].size: "),
        (lambda e: e.parts.append({"sise": 1}), "sise"),
        (lambda e: e.named.update(a=Part(), b=3), "named.b: expected Part"),
        (lambda e: e.named.__setitem__(1, Part()), "named: expected str"),
        (lambda e: e.by_rate.__setitem__(float("nan"), 1), "equals itself"),
        (lambda e: e.tags.update(["a", 1]), "tags: expected str"),
        (lambda e: e.origin.append(1), "origin: expected 3 elements, found 4"),
        (lambda e: e.origin.pop(), "origin: expected 3 elements, found 2"),
        (lambda e: e.tokens.extend(range(9)), "tokens: .*over capacity"),
        (lambda e: e.tokens.reverse(), "starts with padding"),
        (lambda e: e.tokens.sort(), "starts with padding"),
        (lambda e: e.tokens.pop(0), "starts with padding"),
        (lambda e: e.tokens.__delitem__(slice(None, None, 2)), "starts with padding"),
        (lambda e: e.tags.update("abcdefghi"), "over capacity"),
        (lambda e: e.named.update(a=Part(4), b=Part(4)), "over capacity"),
        (lambda e: e.parts.__setitem__(0, Part(99)), "over capacity"),
        (lambda e: setattr(e.parts[0], "size", 99), "over capacity"),
        (lambda e: setattr(e.parts[0].span, "width", 99), "over capacity"),
        (lambda e: setattr(e, "parts", [Part(99)]), "over capacity"),
        (lambda e: e.parts[0].marks.append(13), r"parts\[0\].marks: .*unlucky"),
    ],
)
def test_a_change_that_does_not_fit_or_is_not_valid_changes_nothing(change, message):
    engine = with_parts(1, tokens=[1, -1], capacity=9)
    before, part = copy.deepcopy(engine), engine.parts[0]
    with pytest.raises(statekit.ConversionError, match=message):
        change(engine)
    assert engine == before
    part.size = 2
    assert sizes(engine.parts) == [2]


def test_what_is_no_key_is_not_found():
    engine = Engine(by_id={1: []}, by_rate={0.5: 1}, tags={"a"})
    assert ("1" in engine.by_id, 3 in engine.tags, engine.by_id.get(2**70)) == (False, False, None)
    assert float("nan") not in engine.by_rate
    for key in (2, "x", (1, 2)):
        with pytest.raises(KeyError) as caught:
            engine.by_id[key]
        assert caught.value.args == (key,)


def test_numbers_go_to_and_from_numpy():
    engine = Engine(tokens=np.arange(6, dtype=np.int32)[::2], rows=np.eye(2, dtype=int))
    engine.tokens.extend(np.arange(2))
    engine.tokens[:1] = np.array([7, 8], np.uint8)
    array = np.asarray(engine.tokens)
    assert (array.dtype, array.tolist()) == (np.int32, [7, 8, 2, 4, 0, 1])
    engine.tokens.clear()
    assert array.sum() == 22
    assert np.array(engine.rows).tolist() == [[1, 0], [0, 1]]
    assert np.asarray(engine.origin, np.float64).dtype == np.float64
    with pytest.raises(ValueError, match="cannot view"):
        engine.tokens.__array__(copy=False)


def test_a_handle_passes_for_an_instance():
    engine = with_parts(3, 1)
    part = engine.parts[0]
    assert isinstance(part, Part)
    assert part is engine.parts[0] is part.itself()
    assert (part.grow(), part.grow(by=2), engine.parts[0].size) == (4, 6, 6)
    assert (repr(part), part == Part(6), Part(6) == part) == (repr(Part(6)), True, True)
    part.unstored = 5
    part.extent.width = 2
    assert (part.unstored, part.extent is part.span, part.span.width) == (5, True, 2)
    assert Engine(spare=part).spare.unstored == 5
    engine.parts.sort()
    assert (sizes(engine.parts), engine.parts[1] is part) == ([1, 6], True)
    match part:
        case Part(size):
            assert size == 6
    for name in ("colour", "grow"):
        with pytest.raises(AttributeError, match=name):
            setattr(part, name, 1)


def test_copies_pickles_and_files_hold_ordinary_objects():
    engine = with_parts(1, named={"a": Part(2)}, tags={"x"})
    state = [engine.parts, engine.parts[0], engine.named, engine.tags]
    plain = [[Part(1)], Part(1), {"a": Part(2)}, {"x"}]
    assert statekit.dumps(state) == statekit.dumps(plain)
    assert statekit.asdict(engine.parts[0]) == statekit.asdict(engine)["parts"][0]
    assert type(statekit.asdict(engine)["parts"][0]["marks"]) is list
    for again in (copy.deepcopy(state), pickle.loads(pickle.dumps(state))):
        assert again == plain
        assert list(map(type, again)) == [list, Part, dict, set]
        again[0][0].size = again[1].size = 9
    assert engine.parts == [Part(1)]


@needs_internals
def test_a_function_takes_a_handle_by_reference_but_cannot_share_it():
    engine = with_parts(1)
    live_probe.grow(engine.parts[0])
    assert sizes(engine.parts) == [2]
    gone = engine.parts[0]
    engine.parts.clear()
    with pytest.raises(statekit.Error, match="removed"):
        live_probe.grow(gone)


def test_an_operator_takes_handles_and_views():
    engine = with_parts(1, tokens=[2, 3])
    live_probe.mark(engine.parts[0], engine.tokens)
    assert engine.parts.pop() == Part(1, [2, 3])


def test_no_function_gets_a_shared_pointer_to_an_element():
    with pytest.raises(TypeError, match="incompatible"):
        live_probe.share(with_parts(1).parts[0])


def test_an_element_stays_where_it_is_during_its_method():
    engine = with_parts(1)
    with pytest.raises(statekit.Error, match="being read"):
        engine.parts[0].show_to(lambda _part: engine.parts.clear())
    with pytest.raises(statekit.Error, match="being read"):
        engine.parts[0].show_to(lambda _part: setattr(engine, "parts", []))
    assert sizes(engine.parts) == [1]


@needs_internals
def test_an_instance_that_a_method_lets_out_does_not_dangle():
    engine, seen = with_parts(1), []
    engine.parts[0].show_to(lambda part: seen.extend([part, part.span]))
    engine.parts = []
    assert seen[1] == Span()
    with pytest.raises(statekit.ConversionError, match="initialised"):
        seen[0].grow()


@needs_internals
def test_an_element_stays_where_it_is_during_a_function():
    engine = with_parts(1)
    with pytest.raises(statekit.Error, match="being read"):
        live_probe.size_after(engine.parts[0], engine.parts.clear)
    assert live_probe.size_after(engine.parts[0], lambda: None) == 1
    engine.parts.clear()


def test_an_element_stays_where_it_is_while_an_iterator_over_it_lives():
    engine = Engine(parts=[Part(1, [2, 3])])
    marks = iter(engine.parts[0])
    with pytest.raises(statekit.Error, match="being read"):
        engine.parts.clear()
    assert list(marks) == [2, 3]
    del marks
    engine.parts.clear()


def test_a_handle_into_a_deque_raises_once_cpp_has_shifted_it():
    engine = Engine(queue=[Early([1]), Early([2])])
    first = engine.queue[0]
    engine.queue.insert(0, Early([0]))
    assert first.marks == [1]
    engine.rotate_queue()
    with pytest.raises(statekit.Error, match="look it up again"):
        repr(first)
    assert [each.marks for each in engine.queue] == [[1], [2], []]


def test_tables_go_by_their_own_keys_and_iterate_as_pythons_do():
    engine = Engine(rates={0.1, 0.2}, by_rate={1: 2, 3: 4}, names=["a", "b", "a"])
    engine.rates &= {0.1, 0.3}
    assert list(engine.rates) == [np.float32(0.1)]
    with pytest.raises(TypeError, match="expected a set"):
        engine.tags |= "abc"
    assert list(reversed(engine.by_rate.items())) == [(3, 4), (1, 2)]
    assert (engine.names.index("a", 1), engine.by_rate.popitem()) == (2, (3, 4))
    with pytest.raises(RuntimeError, match="changed size"):
        for key in engine.by_rate:
            del engine.by_rate[key]


def test_elements_that_cannot_be_copied_are_moved():
    engine = Engine(jobs=[{"steps": [1]}])
    engine.jobs.extend({"steps": [step]} for step in range(2, 40))
    engine.jobs.reverse()
    engine.jobs[0].steps.append(0)
    assert (engine.jobs[0].steps, engine.jobs.pop().steps) == ([39, 0], [1])


def test_swapping_and_shuffling_lose_nothing():
    engine = with_parts(*range(20), rows=[[1], [2]], owned=[Part(1), Part(2)], maybe=[3])
    random.Random(0).shuffle(engine.parts)
    assert sorted(sizes(engine.parts)) == list(range(20)) != sizes(engine.parts)
    for view in (engine.rows, engine.owned):
        view[0], view[1] = view[1], view[0]
    engine.tokens, engine.maybe = engine.maybe, engine.tokens
    assert (engine.rows, sizes(engine.owned)) == ([[2], [1]], [2, 1])
    assert (engine.tokens, engine.maybe) == ([3], [])


def test_what_python_removes_keeps_its_last_value_and_refuses_writes():
    engine = Engine(parts=[Part(1, [2])])
    parts, part, marks = engine.parts, engine.parts[0], engine.parts[0].marks
    engine.parts = [Part(7)]
    assert (parts, part, marks, part.marks) == ([Part(1, [2])], Part(1, [2]), [2], [2])
    for write in (parts.clear, marks.pop, part.grow, lambda: setattr(part, "size", 2)):
        with pytest.raises(statekit.Error, match="a change would be lost"):
            write()
    popped = engine.parts.pop()
    popped.marks.append(1)
    assert (type(popped), popped) == (Part, Part(7, [1]))


def test_a_handle_follows_what_cpp_moves_and_raises_for_what_it_may_have_removed():
    engine = with_parts(1, 2, named={"a": Part(3)}, maybe=[4], choice=Part(5))
    first, marks = engine.parts[0], engine.parts[0].marks
    others = [engine.named["a"], engine.maybe, engine.choice]
    for size in range(100):
        engine.push_part(size)
    engine.reallocate()
    marks.append(6)
    assert (first, others[0]) == (Part(1, [6]), Part(3))
    engine.drop_first_part()
    for handle in (first, marks):
        with pytest.raises(statekit.Error, match="look it up again"):
            repr(handle)
    assert engine.parts[0].size == 2
    engine.reset()
    for handle in others:
        with pytest.raises(statekit.Error, match="look it up again"):
            repr(handle)


def test_a_value_whose_conversion_changes_the_container_is_safe():
    engine = with_parts(*range(50), tokens=[1, 2, 3])

    class Clearing:
        def tolist(self):
            engine.reset()
            return [1]

    with pytest.raises(statekit.Error, match="look it up again"):
        engine.parts[49].marks = Clearing()
    engine.rows = [[0]]
    with pytest.raises(IndexError):
        engine.rows[0] = Clearing()


def test_a_view_keeps_its_owner_alive_and_a_cycle_through_it_is_collected():
    class Cached(Engine):
        pass

    engine = Cached(parts=[Part(1)])
    part = engine.first = engine.parts[0]
    owner = weakref.ref(engine)
    del engine
    gc.collect()
    assert part.size == 1
    del part
    gc.collect()
    assert owner() is None
