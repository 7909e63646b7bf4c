"""Writers for layouts that torch still reads, but no longer writes."""

import io
import pickle
import struct
import tarfile

import torch


def save_as_tar(state, path):
    """As torch 0.1 did. A key is any number that is unique in the file."""
    tensors, storages, classes = {}, {}, set()

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            if isinstance(value, type) and issubclass(value, torch.nn.Module):
                is_new = value not in classes
                classes.add(value)
                return (value, None, None) if is_new else None
            if type(value) is not torch.Tensor:
                return None
            tensors[id(value)] = value
            return str(id(value))

        def reducer_override(self, value):
            if isinstance(value, torch.nn.Parameter):
                return torch.nn.Parameter, (value.data,)
            return NotImplemented

    def dumps(value):
        return pickle.dumps(value, protocol=2)

    Pickler(pickled := io.BytesIO(), protocol=2).dump(state)
    described = dumps(len(tensors))
    for key, tensor in tensors.items():
        storage_key = tensor.untyped_storage()._cdata
        storages[storage_key] = tensor
        numbers = [tensor.ndim, *tensor.shape, *tensor.stride(), tensor.storage_offset()]
        described += dumps((key, storage_key, getattr(torch, tensor.type().split(".")[-1])))
        described += struct.pack(f"<{len(numbers)}q", *numbers)
    stored = dumps(len(storages))
    for key, tensor in storages.items():
        content = bytes(tensor.untyped_storage())
        stored += dumps((key, "cpu", tensor.storage_type()))
        stored += struct.pack("<q", len(content) // tensor.itemsize) + content
    members = {
        "sys_info": dumps({"protocol_version": 1000, "little_endian": True}),
        "pickle": pickled.getvalue(),
        "tensors": described,
        "storages": stored + dumps([]),
    }
    with tarfile.open(path, "w", format=tarfile.PAX_FORMAT) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(content), 0.5  # A fraction takes a pax header.
            archive.addfile(member, io.BytesIO(content))
