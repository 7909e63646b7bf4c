"""Usage: confined.py FILE ACTION [MAX_BYTES]. Loads a file with little memory, time and stack.

It prints JSON: the error or the result's summary, and the memory that loading took.
"""

import dataclasses
import json
import resource
import sys
import threading
import warnings

import statekit

ADDRESS_SPACE = 2**30
STACK = 512 * 2**10
# This only tells an answer from a blow-up, in a build with no optimisation.
CPU_SECONDS = 30


@dataclasses.dataclass
class Tree:
    left: "Tree | None" = None
    right: "Tree | None" = None
    end: "Tree | None" = None


def summarise(path, limits):
    content = statekit.load(path, limits=limits)
    sizes = content.values() if isinstance(content, dict) else ()
    return [len(content), sum(x.nbytes for x in sizes if isinstance(x, statekit.Tensor))]


def use(path, limits):
    first, second = (statekit.load(path, limits=limits) for _ in range(2))
    return first == second == statekit.loads(statekit.dumps(first)) and bool(repr(first))


def save_again(path, limits):
    try:
        return len(statekit.dumps(statekit.load(path, limits=limits)))
    except statekit.EncodeError as error:
        return str(error)


def save_as_json(path, limits):
    warnings.simplefilter("ignore", statekit.LossWarning)
    try:
        return statekit.save(path + ".json", statekit.load(path), limits=limits)
    except statekit.EncodeError as error:
        return str(error)


def fill_tree(path, limits):
    return type(statekit.load(path, type=Tree, limits=limits)).__name__


def peak_memory():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))


def main(path, action, max_bytes=None):
    limits = statekit.Limits(max_bytes=max_bytes and int(max_bytes))
    before = peak_memory()
    try:
        outcome = {"result": globals()[action](path, limits)}
    except statekit.DecodeError as error:
        outcome = {"error": str(error)}
    print(json.dumps(outcome | {"memory": peak_memory() - before}))


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    threading.stack_size(STACK)
    threading.Thread(target=main, args=sys.argv[1:]).start()
