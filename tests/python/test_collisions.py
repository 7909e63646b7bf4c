"""Keys whose hashes collide are refused before Python spends quadratic time on them."""

import itertools
import pickle

import pytest

import statekit

MODULUS = 2**61 - 1


class Spread(int):
    """Is stored as an int, but lets these tests build their own containers quickly."""

    def __hash__(self):
        return hash(str(self))


def colliding(count):
    return [Spread(index * MODULUS) for index in range(count)]


def crowding(count):
    """Distinct hashes that fill one chain of a dict's slots, and then more that run into it."""
    mask = 2**16 - 1
    chain = list(itertools.accumulate(range(count), lambda at, _: (5 * at + 1) & mask, initial=1))
    early = set(chain[: count * 9 // 10])

    def runs_into_chain(key):
        at, perturbation = key & mask, key
        while perturbation and at in early:
            perturbation >>= 5
            at = (5 * at + 1 + perturbation) & mask
        return at in early

    late = itertools.islice(filter(runs_into_chain, itertools.count(mask + 1)), 5000)
    return [Spread(key) for key in itertools.chain(chain, late)]


@pytest.mark.parametrize(
    "make",
    [
        lambda: dict.fromkeys(colliding(10_000)),
        lambda: set(colliding(10_000)),
        lambda: dict.fromkeys((1, key) for key in colliding(10_000)),
        lambda: dict.fromkeys((*range(200), key) for key in colliding(500)),
        lambda: [dict.fromkeys(colliding(1000)) for _ in range(30)],
        lambda: dict.fromkeys(crowding(35_000)),
    ],
)
def test_colliding_keys_are_refused(make):
    with pytest.raises(statekit.DecodeError, match=r"collide.*raise limits\.max_bytes"):
        statekit.loads(statekit.dumps(make()))


def test_colliding_keys_in_a_pickle_are_refused(tmp_path):
    items = b"".join(b"L%dL\nN" % key for key in colliding(10_000))
    (tmp_path / "keys.pkl").write_bytes(pickle.EMPTY_DICT + b"(" + items + b"u.")
    with pytest.raises(statekit.DecodeError, match=r"collide.*raise limits\.max_bytes"):
        statekit.load(tmp_path / "keys.pkl")


def test_the_limit_decides():
    data = statekit.dumps(dict.fromkeys(colliding(500)))
    assert len(statekit.loads(data)) == 500
    with pytest.raises(statekit.DecodeError, match="collide"):
        statekit.loads(data, limits={"max_bytes": 1_000_000})


@pytest.mark.parametrize(
    "keys",
    [
        range(-20_000, 20_000),
        range(0, 20_000 << 32, 1 << 32),
        [1 << bit for bit in range(2000)],
        [2.0**power for power in range(-1000, 1000)],
        list(itertools.product(range(-2, 3), repeat=6)),
        ["first", *range(100)],
    ],
)
def test_ordinary_keys_pass(keys):
    for container in (dict.fromkeys(keys), set(keys)):
        assert statekit.loads(statekit.dumps(container)) == container
