"""The classes of a small host framework, for the tests of DataConverter."""

import collections
import concurrent.futures

Point = collections.namedtuple("Point", "x y")


class Cell:
    def __init__(self, width=1):
        self.width = width
        self.cell_init_args = f"({width})"

    def construct(self, x):
        return x * self.width


class Primitive:
    name = "Add"

    def __call__(self, x, y=10):
        return x + y


class Stub:
    def __init__(self):
        self.stub = concurrent.futures.Future()
        self.tensor = None

    def stub_sync(self):
        if self.stub is not None:
            self.tensor, self.stub = self.stub.result(timeout=60), None
        return self.tensor


def double(x):
    return 2 * x
