"""Writes files byte by byte, so that they can say what no real writer would."""

import json
import struct
import zlib

MIB = 2**20


def varint(number):
    groups = bytearray()
    while number >= 0x80:
        groups.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*groups, number])


def sized(content):
    return varint(len(content)) + content


def _crc32c_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ (crc & 1) * 0x82F63B78
    return crc


_CRC32C = [_crc32c_of_byte(byte) for byte in range(256)]


def crc32c(content):
    crc = 0xFFFFFFFF
    for byte in content:
        crc = crc >> 8 ^ _CRC32C[(crc ^ byte) & 0xFF]
    return struct.pack("<I", crc ^ 0xFFFFFFFF)


def state(body, tables=b"\0", storage=b"", version=1):
    """A .sk file, with at most one storage, which is small."""
    start = 24 + len(body) + 1
    structure = start + len(tables) + 4
    tail = bytes(-structure % 16) + storage + crc32c(storage) if storage else b""
    lengths = b"".join(n.to_bytes(6, "little") for n in (structure + len(tail), structure, start))
    head = b"\x89SK\n" + bytes([version, 0]) + lengths + body + b"\xff" + tables
    return head + crc32c(head) + tail


def state_rows(count, layout, rows=b""):
    """Packed rows, with the symbols `R(x)` and `E()`."""
    symbols = b"\2" + sized(b"\1R\0\1x") + sized(b"\1E\0")
    return state(b"\xdf" + varint(count) + layout + rows, symbols, version=2)


def state_tensor(shape, strides, size=8):
    """A float32 view of a storage that has 8 bytes and declares `size`."""
    layout = b"".join(map(varint, [*shape, *(2 * stride for stride in strides)]))
    view = bytes([11, len(shape) | 0x80]) + layout + b"\0\0"
    return state(b"\xcf\0", b"\0\1" + varint(size) + b"\1" + view, bytes(8))


# Pieces of pickles.


def pickled(*parts):
    return b"\x80\x04" + b"".join(parts) + b"."


def text(content):
    return b"X" + struct.pack("<I", len(content)) + content


def ints(*numbers):
    return b"(" + b"".join(b"I%d\n" % number for number in numbers) + b"t"


def call(name, *arguments):
    return b"c" + b"\n".join(name.encode().rsplit(b".", 1)) + b"\n(" + b"".join(arguments) + b"tR"


def many(first, again, count):
    return b"(" + first + again * count + b"l"


def calls(name, arguments, count):
    """A list of many results of one call, which takes five bytes each time."""
    function = call(name)[:-3]
    return many(function + b"q\xfe(" + arguments + b"tq\xffR", b"h\xfeh\xffR", count)


def numpy_array(code, size, shape):
    """With no data."""
    dtype = call("numpy.dtype", text(code)) + b"(K\3" + text(b"|") + b"NNNI%d\nK\1K\0tb" % size
    empty = call("numpy.core.multiarray._reconstruct", b"NNN")
    return empty + b"(K\1" + ints(*shape) + dtype + b"\x89C\0tb"


def storage_id(count, kind=b"Float", view=b""):
    parts = text(b"storage") + b"ctorch\n%sStorage\n" % kind + text(b"0") + text(b"cpu")
    return b"(" + parts + b"I%d\n" % count + view + b"tQ"


def legacy_torch(content, count, data):
    magic = pickled(b"L119547037146038801333356L\n")
    head = magic + pickled(b"I1001\n") + pickled(b"}") + pickled(content)
    return head + pickled(b"(", text(b"0"), b"l") + struct.pack("<Q", count) + data


# Zip archives. A member is its method, stored bytes, size and checksum.


def stored(content):
    return 0, content, len(content), zlib.crc32(content)


def deflated(head, fill=b"\0", mebibytes=0, tail=b"", checked=True):
    """`head`, that many MiB of `fill`, and `tail`. One MiB is compressed, and then repeated."""
    packer = zlib.compressobj(9, wbits=-15)
    block = fill * (MIB // len(fill))
    first, middle = (packer.compress(x) + packer.flush(zlib.Z_FULL_FLUSH) for x in (head, block))
    crc = zlib.crc32(head)
    for _ in range(mebibytes if checked else 0):
        crc = zlib.crc32(block, crc)
    stream = first + middle * mebibytes + packer.compress(tail) + packer.flush()
    return 8, stream, len(head) + mebibytes * MIB + len(tail), zlib.crc32(tail, crc)


def _zip_fields(name, member):
    method, content, size, crc = member
    return struct.pack("<5H3I2H", 20, 0, method, 0, 33, crc, len(content), size, len(name), 0)


def zip_record(name, member):
    return b"PK\3\4" + _zip_fields(name, member) + name + member[1]


def zip_file(members, nested=None):
    """`nested` are members whose records lie within the data of `members`."""
    body, directory = b"", b""
    for name, member in (members | (nested or {})).items():
        record = zip_record(name, member)
        offset = len(body) if name in members else body.index(record)
        body += record if name in members else b""
        directory += b"PK\1\2\x14\0" + _zip_fields(name, member) + bytes(10)
        directory += struct.pack("<I", offset) + name
    count = len(members) + len(nested or {})
    end = struct.pack("<4H2IH", 0, 0, count, count, len(directory), len(body), 0)
    return body + directory + b"PK\5\6" + end


def torch_file(content, storage=None):
    members = {b"a/data.pkl": stored(pickled(content)), b"a/data/0": storage or stored(bytes(8))}
    return zip_file(members)


def torch_tensor(count, shape, strides):
    layout = b"K\0" + ints(*shape) + ints(*strides)
    return call("torch._utils._rebuild_tensor", storage_id(count), layout)


def npy(descr, shape):
    """The header alone."""
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}".encode()
    header += b" " * (-(len(header) + 13) % 64) + b"\n"
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header


def npz(*arrays):
    return zip_file({b"%d.npy" % index: array for index, array in enumerate(arrays)})


def safetensors(header, data=b""):
    header = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(header)) + header + data


# Protobuf.


def field(number, content):
    if isinstance(content, int):
        return varint(number << 3) + varint(content)
    return varint(number << 3 | 2) + sized(content)


def meta(kind, content):
    return field(1, field(1, b"w") + field(2, kind) + content)


def ckpt(tensor, number=2):
    return field(1, field(1, b"w") + field(number, tensor))
