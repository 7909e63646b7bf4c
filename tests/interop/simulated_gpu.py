"""Importing this has torch's host tensors of one class pass for CUDA's, with a lazy stream."""

import contextlib
import ctypes
import types

import torch
import torch.utils.dlpack

events = []
pinned = {}
_queued = []
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_to_dlpack, _from_dlpack, _copy = torch.to_dlpack, torch.from_dlpack, torch.Tensor.copy_
_CPU, _CUDA = 1, 2


class OnGpu(torch.Tensor):
    pass


def moved(state):
    return {key: value.detach().as_subclass(OnGpu) for key, value in state.items()}


def _device_type(capsule):
    return ctypes.c_int32.from_address(_pointer(capsule, b"dltensor") + 8)


def to_dlpack(tensor):
    capsule = _to_dlpack(tensor)
    if isinstance(tensor, OnGpu):
        _device_type(capsule).value = _CUDA
    return capsule


def from_dlpack(capsule):
    _device_type(capsule).value = _CPU
    return _from_dlpack(capsule)


def copy_(target, source, non_blocking):
    assert non_blocking
    assert any(0 <= target.data_ptr() - at <= size - target.nbytes for at, size in pinned.items())
    _queued.append((target, source))


def synchronize():
    events.append("synchronize")
    while _queued:
        _copy(*_queued.pop())


def register(address, size, flags):
    events.append("pin")
    pinned[address] = size
    return 0


def unregister(address):
    events.append("unpin")
    ctypes.string_at(address, pinned.pop(address))  # It must still be mapped.
    return 0


torch.utils.dlpack.to_dlpack, torch.from_dlpack, torch.Tensor.copy_ = to_dlpack, from_dlpack, copy_
torch.cuda.device = contextlib.nullcontext
torch.cuda.current_stream = lambda device: types.SimpleNamespace(synchronize=synchronize)
torch.cuda.check_error = lambda status: None
torch.cuda.cudart = lambda: types.SimpleNamespace(
    cudaHostRegister=register, cudaHostUnregister=unregister
)
