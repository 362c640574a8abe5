"""MonkeyLogic's .bhv2 format: a sequence of MATLAB variables, with no lengths and no padding."""

import math
import struct
from collections.abc import Iterator
from mmap import mmap
from typing import Any

import numpy as np

from analysis.table.headers import printable

DEEPEST = 64  # levels of structs and cells within each other
_LONGEST_NAME = 4096
_LONGEST_ARRAY = 10_000  # More numbers than this are a signal, and are passed over.
_MOST_DIMENSIONS = 32
_SMALLEST_VARIABLE = 24  # bytes: three counts
_LARGEST_VARIABLE = 1 << 28  # A file that lacks more than this was not merely cut short.
_CODES = {b"double": "f8", b"single": "f4", b"logical": "u1"}
_CODES |= {np.dtype(code).name.encode(): code for code in "bhiqBHIQ"}  # int8 to uint64
_DTYPES = {name: np.dtype(f"<{code}") for name, code in _CODES.items()}
_WRAPPERS = {b"function_handle", b"string", b"categorical"}
_WITH_FIELDS = {  # and how many variables come before the fields
    **dict.fromkeys((b"datetime", b"tscollection"), 0),
    **dict.fromkeys((b"duration", b"calendarDuration", b"table", b"timetable"), 1),
}
_count = struct.Struct("<Q").unpack_from
_double = struct.Struct("<d").unpack_from
_SHAPES = [struct.Struct(f"<{n}Q").unpack_from for n in range(_MOST_DIMENSIONS + 1)]


class Damaged(Exception):
    """The bytes are not a variable."""


class CutShort(Damaged):
    """A variable needs more bytes than the file has left."""


class Bhv2Reader:
    """Reads variables from a file's bytes.

    A struct becomes a dict, a cell or struct array a list, text a str, one number a Python number,
    and more numbers a flat array in MATLAB's order. Other classes are passed over, as None.
    """

    def __init__(self, data: mmap) -> None:
        self._data = data
        self._size = len(data)
        self.at = 0
        self.encoding = "cp1252"  # Newer files name theirs.

    def variables(self) -> Iterator[tuple[str, Any]]:
        """Each top-level variable's name and value, up to the index that ends a newer file."""
        while self.at < self._size:
            try:
                name, value = self._variable(0)
            except struct.error:
                raise CutShort("it ends within a variable") from None
            if name == "FileIndex":
                return
            if name == "FileInfo" and isinstance(value, dict):
                if str(value.get("machinefmt")).startswith(("ieee-be", "b")):
                    raise Damaged("it is big-endian")
                if str(value.get("encoding")).upper() == "UTF-8":
                    self.encoding = "utf-8"
            yield name, value

    def _variable(self, depth: int) -> tuple[str, Any]:
        if depth > DEEPEST:
            raise Damaged(f"variables are nested more than {DEEPEST} deep")
        data, at = self._data, self.at
        (length,) = _count(data, at)
        if length > _LONGEST_NAME:
            raise Damaged(f"a name is {length:,} bytes long")
        name = data[at + 8 : (at := at + 8 + length)].decode("latin-1")
        (length,) = _count(data, at)
        if length > _LONGEST_NAME:
            raise Damaged(f"a class name is {length:,} bytes long")
        kind = data[at + 8 : (at := at + 8 + length)]
        (dimensions,) = _count(data, at)
        if dimensions > _MOST_DIMENSIONS:
            raise Damaged(f"a variable has {dimensions:,} dimensions")
        shape = _SHAPES[dimensions](data, at + 8)
        self.at = at = at + 8 + 8 * dimensions
        count = math.prod(shape)
        if count == 1 and kind == b"double":  # most variables
            self.at += 8
            return name, _double(data, at)[0]
        if dtype := _DTYPES.get(kind):
            self._pass(count * dtype.itemsize)
            if not 0 < count <= _LONGEST_ARRAY:
                return name, None
            values = np.frombuffer(data[at : self.at], dtype)
            if kind == b"logical":
                values = values != 0
            elif kind == b"single":  # so that 0.1 reads as 0.1
                values = values.astype(str).astype(float)
            return name, values.item() if count == 1 else values
        if kind == b"char":
            return name, self._text(shape, count)
        return name, self._container(kind, count, depth + 1)

    def _pass(self, size: int) -> None:
        self._need(size)
        self.at += size

    def _need(self, size: int) -> None:
        if size > self._size - self.at:
            problem = CutShort if size < _LARGEST_VARIABLE else Damaged
            raise problem("a count asks for more bytes than the file has left")

    def _text(self, shape: tuple[int, ...], count: int) -> str:
        at = self.at
        self._pass(count)
        # In UTF-8 the count is of characters, or of bytes: the one after which a variable begins.
        wide = self.encoding == "utf-8" and not self._data[at : self.at].isascii()
        if wide and not self._begins_variable():
            letters = self._data[at : at + 4 * count].decode("utf-8", "surrogateescape")[:count]
            self.at = at + len(letters.encode("utf-8", "surrogateescape"))
        decoded = self._data[at : self.at].decode(self.encoding, "replace")
        rows = shape[0] if shape and count else 1
        return decoded if rows == 1 else " ".join(decoded[i::rows].strip() for i in range(rows))

    def _begins_variable(self) -> bool:
        head = self._data[self.at : self.at + 8]  # the length of a MATLAB name, or the file's end
        return not head or (len(head) == 8 and int.from_bytes(head, "little") < 128)

    def _several(self, count: int, depth: int) -> list[tuple[str, Any]]:
        self._need(count * _SMALLEST_VARIABLE)
        return [self._variable(depth) for _ in range(count)]

    def _field_count(self) -> int:
        self.at += 8
        return int(_count(self._data, self.at - 8)[0])

    def _container(self, kind: bytes, count: int, depth: int) -> Any:
        if kind in (b"struct", b"timeseries", b"tsdata.event") or kind.startswith(b"ml"):
            width = self._field_count()
            fields = self._several(count * width, depth)
            if count == 1:
                return dict(fields)
            return [dict(fields[i : i + width]) for i in range(0, len(fields), width or 1)]
        if kind == b"cell":
            return [value for _, value in self._several(count, depth)]
        if kind in _WRAPPERS:
            return self._variable(depth)[1]
        if kind == b"containers.Map":
            self._several(2, depth)
        elif kind in _WITH_FIELDS:
            self._several(_WITH_FIELDS[kind], depth)
            self._several(self._field_count(), depth)
            if kind.endswith(b"table"):
                self._pass(1)
                self._several(int(self._data[self.at - 1] != 0), depth)
        else:
            raise Damaged(f"a variable has the unknown class '{printable(kind.decode('latin-1'))}'")
        return None
