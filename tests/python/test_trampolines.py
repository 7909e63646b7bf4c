"""Python subclasses that override virtual methods, wherever their objects go."""

import copy
import gc
import pickle
import weakref

import live_probe
import pytest
from live_probe import Agent, Greedy, Policy, Reward

import statekit


class Doubling(Policy):
    def __init__(self, extra=0, **fields):
        super().__init__(**fields)
        self.extra = extra

    def act(self, seen):
        return 2 * super().act(seen) + self.extra


class Negated(Greedy):
    def act(self, seen):
        return -super().act(seen)


class Fixed(Reward):
    def score(self):
        return 7 * self.scale


COPIERS = [
    copy.copy,
    copy.deepcopy,
    *(lambda it, n=n: pickle.loads(pickle.dumps(it, n)) for n in (0, 2, 5)),
]


def test_cpp_calls_the_override_and_the_class_itself_stays_plain():
    assert Agent(Doubling(1, bias=10)).act(5) == 31
    assert Agent(rewards=[Fixed(2)]).score() == 14
    assert statekit.loads(statekit.dumps(Agent(Policy(3)))).act(1) == 4
    with pytest.raises(RuntimeError, match="pure virtual"):
        Reward().score()
    with pytest.raises(statekit.ConversionError, match="scale: expected int32"):
        Fixed("x")


def test_a_subtype_has_a_trampoline_of_its_own_and_further_constructors():
    assert (Agent(Negated(gain=3)).act(2), Agent(Negated("four")).act(2)) == (-6, -8)


@pytest.mark.parametrize("give", [Agent.adopt, lambda agent, it: setattr(agent, "policy", it)])
def test_an_object_that_only_cpp_holds_lives_just_as_long(give):
    agent, policy = Agent(), Doubling(1)
    alive = weakref.ref(policy)
    give(agent, policy)
    del policy
    gc.collect()
    assert (agent.act(2), agent.policy is alive()) == (5, True)
    agent.policy = None
    assert alive() is None


@pytest.mark.parametrize("duplicate", COPIERS)
def test_a_copy_or_a_pickle_overrides_too(duplicate):
    assert Agent(duplicate(Doubling(1, bias=10))).act(5) == 31
    assert Agent(duplicate(Negated(gain=3))).act(2) == -6
    assert Agent(rewards=[duplicate(Fixed(2))]).score() == 14
    assert statekit.dumps(duplicate(Policy(3))) == statekit.dumps(Policy(3))


@pytest.mark.parametrize("duplicate", COPIERS)
def test_so_does_that_of_its_holder(duplicate):
    agent = duplicate(Agent(Doubling(1, bias=10), [Fixed(2)]))
    gc.collect()
    assert (agent.act(5), agent.score(), type(agent.policy)) == (31, 14, Doubling)


def test_an_override_may_refer_to_its_holder():
    agent = Agent(Doubling())
    agent.policy.agent = agent
    again = pickle.loads(pickle.dumps(agent))
    assert (again.policy.agent is again, again.act(1)) == (True, 2)
    del agent.policy.agent, again.policy.agent


def test_repr_and_equality_go_by_the_fields_and_the_class():
    agent = Agent(Negated(gain=3), [Fixed(2)])
    assert (
        repr(agent) == "Agent(policy=Greedy(bias=0, gain=3), rewards=[Reward(scale=2)], own=None)"
    )
    assert agent == copy.deepcopy(agent) != Agent(Negated(gain=3), [Fixed(1)])
    assert Negated(gain=3) != Greedy(gain=3)

    class Other(Greedy):
        pass

    assert Agent(Negated(gain=3)) != Agent(Other(gain=3))


def test_a_trampoline_that_no_subclass_uses_is_its_cpp_class():
    agent = Agent()
    agent.adopt_greedy("four")
    assert statekit.loads(statekit.dumps(agent)) == agent == Agent(Greedy(gain=4))
    assert statekit.dumps(Greedy("four")) == statekit.dumps(Greedy(gain=4))


def test_nothing_drops_the_override_in_silence():
    for state in (Negated(gain=3), Agent(rewards=[Fixed()])):
        with pytest.raises(statekit.EncodeError, match="pickle it"):
            statekit.dumps(state)
    with pytest.raises(statekit.ConversionError, match="own: .*only a shared_ptr"):
        Agent(own=Negated(gain=3))
    variable = statekit.Variable(policy := Negated(gain=3))
    assert variable.get() is policy


@pytest.mark.skipif(not live_probe.uses_internals, reason="needs the internals")
def test_a_pointer_to_the_base_finds_the_instance_of_a_late_trampoline():
    policy = Negated(gain=3)
    assert Agent(policy).policy is policy
