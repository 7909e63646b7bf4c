"""A DLPack producer that can claim any device, version and layout for host memory."""

import ctypes
from ctypes import c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p

import numpy as np

NAME = b"dltensor_versioned"
Deleter = ctypes.CFUNCTYPE(None, c_void_p)
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Managed(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("context", c_void_p),
        ("deleter", Deleter),
        ("flags", c_uint64),
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", ctypes.POINTER(c_int64)),
        ("strides", ctypes.POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


def content_of(capsule):
    return Managed.from_buffer_copy(Managed.from_address(capsule_pointer(capsule, NAME)))


class Producer:
    """Offers the float32 values 1, 2, 3, with any of `Managed`'s fields overridden."""

    def __init__(self, **fields):
        self.values = np.array([1, 2, 3, 4], np.float32)
        self.fields = {
            "major": 1,
            "minor": 3,
            "deleter": Deleter(self.count_deletion),
            "data": self.values.ctypes.data,
            "device_type": 1,
            "rank": 1,
            "code": 2,
            "bits": 32,
            "lanes": 1,
            "shape": (c_int64 * 1)(3),
            **fields,
        }
        self.exports = []
        self.streams = []
        self.deletions = 0

    def count_deletion(self, _managed):
        self.deletions += 1

    def __dlpack__(self, *, max_version, dl_device=None, stream=None):
        managed = Managed(**self.fields)
        self.streams.append(stream)
        if dl_device is not None:
            managed.device_type, managed.device_id = dl_device
            managed.data = self.values.ctypes.data
        self.exports.append(managed)
        return new_capsule(ctypes.addressof(managed), NAME, None)
