"""A reader of the .sk format that follows docs/format.md and shares no code with statekit.

It reads well-formed files; it has none of the limits that a reader of strangers' files needs.
A set becomes a `Set` and a dict a `Dict`, since Python's own cannot hold every key.
"""

import itertools
import math
import struct
from collections import namedtuple

Record = namedtuple("Record", "type version fields")
Member = namedtuple("Member", "type name")
Noted = namedtuple("Noted", "value note")
Set = namedtuple("Set", "elements")
Dict = namedtuple("Dict", "items")
# `data` is the elements in C order; `start` is where the first one lies in the file.
Tensor = namedtuple("Tensor", "dtype shape data start torch_strides", defaults=[None])

NUMBERS = "BHIQbhiqfd"
ITEM_SIZES = [1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16, 1, 1, 1, 1, 1]
CONSTANTS = {0xC0: None, 0xC1: False, 0xC2: True, 0xC3: ..., 0xDA: Tensor(None, None, None, None)}


def require(condition, what):
    if not condition:
        raise ValueError(f"expected {what}")


def checksum(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return (crc ^ 0xFFFFFFFF).to_bytes(4, "little")


class Cursor:
    def __init__(self, data):
        self.data, self.at = data, 0

    def done(self):
        return self.at == len(self.data)

    def take(self, size):
        self.at += size
        require(self.at <= len(self.data), "more bytes")
        return self.data[self.at - size : self.at]

    def varint(self):
        number = shift = 0
        while (byte := self.take(1)[0]) >= 0x80:
            number |= (byte - 0x80) << shift
            shift += 7
        return number | byte << shift

    def varints(self, count):
        return [self.varint() for _ in range(count)]

    def sized(self):
        return self.take(self.varint())

    def numbers(self, kind, count):
        layout = f"<{count}{NUMBERS[kind]}"
        return struct.unpack(layout, self.take(struct.calcsize(layout)))


def read_symbol(cursor):
    name, version, names = cursor.sized().decode(), cursor.varint(), []
    while not cursor.done():
        names.append(cursor.sized().decode())
    return name, version, names


def read_storages(table, file):
    storages = []
    for size in table.varints(table.varint()):
        require(not any(file.take(-file.at % (64 if size >= 256 else 16))), "padding of zeros")
        storages.append((file.at, file.take(size)))
    for _, content in storages:
        require(file.take(4) == checksum(content), "a storage's checksum")
    return storages


def attached_storages(table, attachments):
    sizes = table.varints(table.varint())
    contents = attachments[len(attachments) - len(sizes) :]
    require(list(map(len, contents)) == sizes, "attachments of the declared sizes")
    return [(0, content) for content in contents]


def read_tensor(table, storages, version):
    flagged, layout = table.take(2)
    dtype = flagged % 0x80
    require(flagged == dtype or version >= 2, "no torch strides in version 1")
    shape = table.varints(layout % 0x80)
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    if layout >= 0x80:
        strides = [-(n + 1) // 2 if n % 2 else n // 2 for n in table.varints(len(shape))]
    (start, content), offset, size = storages[table.varint()], table.varint(), ITEM_SIZES[dtype]
    data = b""
    for index in itertools.product(*map(range, shape)):
        at = offset + size * sum(i * stride for i, stride in zip(index, strides, strict=True))
        require(0 <= at <= len(content) - size, "an element within its storage")
        data += content[at : at + size]
    torch_strides = tuple(table.varints(len(shape))) if flagged != dtype else None
    return Tensor(dtype, tuple(shape), data, start + offset, torch_strides)


class Body(Cursor):
    def __init__(self, data, symbols, tensors, attachments, version):
        super().__init__(data)
        self.attachments, self.version = attachments, version
        self.symbols, self.tensors, self.shared, self.next_shared = symbols, tensors, {}, 0

    def values(self, count):
        return [self.value() for _ in range(count)]

    def layout(self):
        """Gives the function that reads such a part of a packed row."""
        tag = self.take(1)[0]
        if 0xD0 <= tag <= 0xD9:
            return lambda: self.numbers(tag % 16, 1)[0]
        if tag == 0xC1:
            return lambda: (False, True)[self.take(1)[0]]
        if tag in (0xC8, 0xC9):
            count, element = self.take(1)[0], self.layout()
            return lambda: (list if tag == 0xC8 else tuple)(element() for _ in range(count))
        require(0x80 <= tag < 0xA0 or tag == 0xCD, "a layout")
        name, version, names = self.symbols[tag % 32 if tag < 0xA0 else self.varint()]
        fields = {field: self.layout() for field in names}
        return lambda: Record(name, version, {field: part() for field, part in fields.items()})

    def value(self):
        tag = self.take(1)[0]
        if tag < 0x40:
            return tag
        if tag < 0x80 or tag == 0xC6:
            return self.take(tag - 0x40 if tag < 0x80 else self.varint()).decode()
        if tag < 0xC0 or tag in (0xCD, 0xCE):
            name, version, names = self.symbols[tag % 32 if tag < 0xC0 else self.varint()]
            if tag < 0xA0 or tag == 0xCD:
                return Record(name, version, {field: self.value() for field in names})
            return Member(name, *names)
        if tag in CONSTANTS:
            return CONSTANTS[tag]
        if tag >= 0xD0 and tag % 16 < 10:
            if tag < 0xE0:
                return self.numbers(tag % 16, 1)[0]
            return (list if tag < 0xF0 else tuple)(self.numbers(tag % 16, self.varint()))
        if tag == 0xDE:
            require(self.version >= 2, "no note in version 1")
            return Noted(*self.values(2))
        if tag == 0xDF:
            require(self.version >= 2, "no packed rows in version 1")
            count, row = self.varint(), self.layout()
            return [row() for _ in range(count)]
        if tag == 0xDC:
            number, self.next_shared = self.next_shared, self.next_shared + 1
            self.shared[number] = self.value()
            return self.shared[number]
        return {
            0xC4: lambda: int.from_bytes(self.sized(), "little", signed=True),
            0xC5: lambda: complex(*self.numbers(9, 2)),
            0xC7: self.sized,
            0xC8: lambda: self.values(self.varint()),
            0xC9: lambda: tuple(self.values(self.varint())),
            0xCA: lambda: Set(self.values(self.varint())),
            0xCB: lambda: Dict([tuple(self.values(2)) for _ in range(self.varint())]),
            0xCC: lambda: slice(*self.values(3)),
            0xCF: lambda: self.tensors[self.varint()],
            0xDB: lambda: self.attachments[self.varint()],
            0xDD: lambda: self.shared[self.varint()],
        }[tag]()


def read(data, attachments=None):
    """A message that is detached needs `attachments`: its objects, then its storages' bytes."""
    file = Cursor(data)
    require(file.take(4) == b"\x89SK\n", "the magic")
    require((version := file.take(1)[0]) in (1, 2), "version 1 or 2")
    features = file.take(1)[0]
    require(features == 0 or (features == 1 and attachments is not None), "known features")
    length, structure, tables = (int.from_bytes(file.take(6), "little") for _ in range(3))
    require(length == len(data), "the declared length")
    body, table = file.take(tables - file.at), Cursor(file.take(structure - 4 - tables))
    require(file.take(4) == checksum(data[: structure - 4]), "the structure's checksum")
    symbols = [read_symbol(Cursor(table.sized())) for _ in range(table.varint())]
    tensors = []
    if not table.done():
        storages = attached_storages(table, attachments) if features else read_storages(table, file)
        tensors = [read_tensor(table, storages, version) for _ in range(table.varint())]
    cursor = Body(body, symbols, tensors, attachments, version)
    value = cursor.value()
    require(cursor.take(1) == b"\xff", "the end of the body")
    require(cursor.done() and table.done() and file.done(), "no more bytes")
    return value
