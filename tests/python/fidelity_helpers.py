"""What the tests of notes, of state hooks and of losses share."""

import dataclasses

import pytest

import statekit
from statekit import LossWarning


def reloaded(value, **options):
    return statekit.loads(statekit.dumps(value), **options)


def losses_of(save, *arguments):
    with pytest.warns(LossWarning) as caught:
        save(*arguments)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    return dict(caught[0].message.losses)


@dataclasses.dataclass
class Progress:
    step: int = 0


def with_attributes(instance, **attributes):
    vars(instance).update(attributes)
    return instance
