"""Classes that give and take their own state, by their methods or by two registered functions."""

import collections
import copy
import dataclasses
import functools
import threading

import pytest
from fidelity_helpers import losses_of, reloaded

import statekit
from statekit import Record

pytestmark = pytest.mark.filterwarnings("error::statekit.LossWarning")


@statekit.register
class Connection:
    def __init__(self, host):
        self.host, self.lock = host, threading.Lock()

    def __getstate__(self):
        return {"address": self.host}

    def __setstate__(self, state):
        self.__init__(state["address"])


def test_a_class_gives_and_takes_its_own_state(tmp_path):
    first, again = reloaded([Connection("a")] * 2)
    assert (type(first), first.host, first.lock.locked()) == (Connection, "a", False)
    assert again is first
    losses_of(statekit.save, tmp_path / "a.pt", Connection("a"))
    assert statekit.load(tmp_path / "a.pt", type=Connection).host == "a"


def test_a_state_from_a_pickle_goes_to_the_class():
    loaded = statekit.loads(statekit.dumps(Record(f"{__name__}.Connection", {"address": "a"})))
    assert loaded.address == "a"  # Its name is not known, so nothing is made.

    @functools.partial(statekit.register, name="Pickled", was="test_state_hooks.Pickled")
    class Pickled(Connection):
        __module__, __qualname__ = "test_state_hooks", "Pickled"

    assert reloaded(Record("test_state_hooks.Pickled", {"address": "a"})).host == "a"


def test_hooks_that_save_their_object_with_statekit_leave_it_its_fields():
    @statekit.register
    @dataclasses.dataclass
    class Delegating:
        size: int

        def __getstate__(self):
            return statekit.dumps(self)

        def __setstate__(self, state):
            vars(self).update(vars(statekit.loads(state)))

    assert statekit.dumps(Delegating(3)) == statekit.dumps(Record("Delegating", {"size": 3}))
    assert copy.deepcopy(Delegating(3)) == Delegating(3)


def test_a_field_that_a_state_lacks_takes_its_default(tmp_path):
    @statekit.register
    @dataclasses.dataclass
    class Grown:
        size: int = 1
        added: list = dataclasses.field(default_factory=list)

        def __getstate__(self):
            return (self.size,)

        def __setstate__(self, state):
            (self.size,) = state

    losses_of(statekit.save, tmp_path / "a.pkl", Grown(5))
    assert reloaded(Grown(5)) == statekit.load(tmp_path / "a.pkl", type=Grown) == Grown(5, [])


def test_attributes_that_were_stored_before_the_hooks_counted_still_load():
    assert vars(reloaded({"host": "a"}, type=Connection)) == {"host": "a"}
    assert vars(reloaded(Record("Connection", {"host": "a"}))) == {"host": "a"}


@pytest.mark.parametrize("state", [(1, [2]), 0, {1: 2}, {"__state__": 1}, {}], ids=repr)
def test_a_state_may_be_anything(state):
    class Held:
        __slots__ = ("state",)

        def __getstate__(self):
            return self.state

        def __setstate__(self, state):
            self.state = state

    held = Held()
    held.state = state
    statekit.register(Held, name=f"Held{state}")
    assert reloaded(held).state == state


def test_two_functions_serve_a_class_that_is_not_ours_to_change():
    class Queue(collections.deque):
        pass

    class Other(Queue):
        pass

    with pytest.raises(statekit.ConversionError, match="get_state= and from_state="):
        statekit.register(Queue)
    with pytest.raises(statekit.ConversionError, match="two functions"):
        statekit.register(Queue, get_state=list)
    statekit.register(
        Queue, get_state=lambda q: (list(q), q.maxlen), from_state=lambda s: Queue(*s)
    )
    statekit.register(Other, list, Other)
    queue, again, other = reloaded([*[Queue([1], 3)] * 2, Other([2])])
    assert (type(queue), list(queue), queue.maxlen, again is queue) == (Queue, [1], 3, True)
    assert (type(other), list(other)) == (Other, [2])
