"""Types that only signatures use."""

from typing import Any, Protocol


class TensorLike(Protocol):
    """What a C++ ``Tensor`` argument takes: an array of NumPy, torch or any DLPack producer."""

    def __dlpack__(self, /) -> Any: ...
