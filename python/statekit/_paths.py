"""Where the package keeps the C++ headers."""

import os

from statekit import _native


def get_include() -> str:
    """The folder to put on a compiler's include path, for `#include <statekit/python.hpp>`.

    These are the headers that this package was built from, so an extension built with them can
    exchange objects with it.
    """
    return os.path.join(os.path.dirname(os.path.abspath(_native.__file__)), "include")
