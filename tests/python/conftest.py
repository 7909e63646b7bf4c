"""Keeps the tests independent of their order."""

import pytest

from statekit._classes import registry


@pytest.fixture(autouse=True)
def forget_registered_classes():
    """A name that one test registers would otherwise make a class of another test's record."""
    before = set(registry._registered)
    yield
    for cls in registry._registered.keys() - before:
        if registry._registered[cls].is_registered:  # A class that C++ has bound stays.
            del registry._registered[cls]
    for entries in registry._by_name.values():
        entries[:] = [entry for entry in entries if entry.cls in registry._registered]
    registry.descriptions.clear()
    registry._classes_in.cache_clear()
