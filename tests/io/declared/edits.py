"""Copies of a file in each of which one declared size or count is absurd.

Each function gives, for every such number, what it is and the new contents of the file.
"""

import copy
import io
import json
import pickle
import pickletools
import struct
import zipfile

import h5py

from tests.io.declared.capped import ABSURD

_WORD = 2**32 - 1


def _with_number(data, at, width, number, order):
    """A field that is too narrow for the number gets the largest that it holds."""
    number = min(number, 2 ** (8 * width - 1) - 1)
    return data[:at] + number.to_bytes(width, order, signed=True) + data[at + width :]


def in_classic_header(data):
    """By the NetCDF classic format's specification."""
    stream, width, found = io.BytesIO(data), 8 if data[3] == 5 else 4, []

    def count(what):
        found.append((what, stream.tell()))
        return int.from_bytes(stream.read(width), "big")

    def text(length):
        return stream.read(length + -length % 4)[:length].decode(errors="replace")

    def names(what):
        stream.read(4)
        for _ in range(count(f"number of {what}")):
            yield text(count(f"length of a name among the {what}"))

    def attributes(owner):
        for name in names(f"attributes of {owner}"):
            size = [1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8][int.from_bytes(stream.read(4), "big") - 1]
            text(size * count(f"length of {owner}:{name}"))

    stream.read(4)
    count("records")
    for name in names("dimensions"):
        count(f"dimension {name}")
    attributes("the file")
    for name in names("variables"):
        stream.read(width * count(f"rank of {name}"))
        attributes(name)
        stream.read(4)
        count(f"bytes of {name}")
        stream.read(4 if data[3] == 1 else 8)
    for what, at in found:
        yield from ((f"{what} = {n}", _with_number(data, at, width, n, "big")) for n in ABSURD)


def in_hdf5_shapes(data):
    """The extent of each axis of each dataset, and its limit if that is the same, under a right checksum."""
    found = []
    with h5py.File(io.BytesIO(data)) as file:
        file.visititems(
            lambda name, x: found.append((name, h5py.h5o.get_info(x.id).addr, getattr(x, "shape", ())))
        )
    for name, start, shape in [entry for entry in found if entry[2]]:
        packed = struct.pack(f"<{len(shape)}Q", *shape)
        at = data.index(packed, start + 8)
        for axis in range(len(shape)):
            for number in ABSURD:
                new = data
                for place in (at + 8 * axis, at + 8 * axis + len(packed)):
                    if data[place : place + 8] == packed[8 * axis :][:8]:
                        new = _with_number(new, place, 8, number, "little")
                yield f"axis {axis} of {name} = {number}", _with_checksum(new, start)


def _with_checksum(data, start):
    """Of the first chunk of an object header, if it is of version 2."""
    if data[start : start + 4] != b"OHDR":
        return data
    flags = data[start + 5]
    at, width = start + 6 + 16 * bool(flags & 32) + 4 * bool(flags & 16), 1 << (flags & 3)
    end = at + width + int.from_bytes(data[at : at + width], "little")
    return data[:end] + struct.pack("<I", _lookup3(data[start:end])) + data[end + 4 :]


def _lookup3(data):
    """Bob Jenkins's hash."""
    state = [(0xDEADBEEF + len(data)) & _WORD] * 3
    blocks = list(struct.iter_unpack("<3I", data + bytes(-len(data) % 12)))

    def turned(word, bits):
        return (word << bits | word >> 32 - bits) & _WORD

    for number, block in enumerate(blocks, 1):
        state = [(x + y) & _WORD for x, y in zip(state, block, strict=True)]
        for step, bits in enumerate((4, 6, 8, 16, 19, 4) if number < len(blocks) else ()):
            a, b, c = step % 3, (step + 1) % 3, (step + 2) % 3
            state[a] = ((state[a] - state[c]) & _WORD) ^ turned(state[c], bits)
            state[c] = (state[c] + state[b]) & _WORD
    for step, bits in enumerate((14, 11, 25, 16, 4, 14, 24)):
        c, b = (step + 2) % 3, (step + 1) % 3
        state[c] = ((state[c] ^ state[b]) - turned(state[b], bits)) & _WORD
    return state[2]


def in_json(text, keys):
    """The integers under any of these keys."""
    whole = json.loads(text)

    def places(node, path):
        if isinstance(node, dict | list):
            for key in node if isinstance(node, dict) else range(len(node)):
                yield from places(node[key], (*path, key))
        elif type(node) is int and {*keys} & {*path}:
            yield path

    for *parents, last in places(whole, ()):
        for number in ABSURD:
            node = new = copy.deepcopy(whole)
            for key in parents:
                node = node[key]
            node[last] = number
            yield f"{'/'.join(map(str, [*parents, last]))} = {number}", json.dumps(new, separators=(",", ":"))


def in_torch_archive(data, sizes):
    """The integers of its pickle that are among `sizes`, and the two lengths of each entry in its index."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    [(name, program)] = [entry for entry in entries.items() if entry[0].endswith("data.pkl")]
    for number in ABSURD:
        for step, value, at in pickletools.genops(program):
            if step.name == "BININT1" and value in sizes:
                changed = program[:at] + pickle.dumps(number, 2)[2:-1] + program[at + 2 :]
                with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
                    for entry in (entries | {name: changed}).items():
                        archive.writestr(*entry)
                yield f"{value} at byte {at} = {number}", stream.getvalue()
        for at in [at for at in range(len(data)) if data.startswith(b"PK\x01\x02", at)]:
            for place in (at + 20, at + 24):
                yield f"length at byte {place} = {number}", _with_number(data, place, 4, number, "little")
