"""Reading an object file's symbols and calls, and renaming and adding symbols."""

import functools
import struct
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tilesweep.toolchain.compiler import CompileError

_MAGIC = b"\x7fELF\x02\x01"
_SECTION, _SYMBOL = struct.Struct("<IIQQQQIIQQ"), struct.Struct("<IBBHQQ")
_RELOCATION_SYMBOL = struct.Struct("<12xI8x")
_SYMBOL_TABLE, _RELOCATIONS, _GROUP, _WIDE_INDICES = 2, 4, 17, 18
_STARTUP_AND_EXIT = (14, 15)
_FIRST_SPECIAL_INDEX, _WIDE_INDEX = 0xFF00, 0xFFFF
_GLOBAL_FUNCTION = 0x12


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class Symbol(NamedTuple):
    name: str
    number: int
    section: int
    """0 if another file defines it."""
    is_local: bool


class ObjectFile:
    """A 64-bit little-endian ELF object, with a section for each function."""

    def __init__(self, path: Path) -> None:
        self.path, self._data = path, bytearray(path.read_bytes())
        if not self._data.startswith(_MAGIC):
            raise CompileError(
                "error: the compiler wrote no 64-bit ELF object, as with -flto", cacheable=True
            )
        (self._headers_at,) = struct.unpack_from("<Q", self._data, 40)
        (count,) = struct.unpack_from("<H", self._data, 60)
        count = count or _Section(*_SECTION.unpack_from(self._data, self._headers_at)).size
        headers = self._data[self._headers_at : self._headers_at + count * _SECTION.size]
        self._sections = [_Section(*fields) for fields in _SECTION.iter_unpack(headers)]
        (self._table,) = self._of_kind(_SYMBOL_TABLE)
        self._entries = self._contents(self._table)
        self._names = self._contents(self._sections[self._table].link)
        self._wide = bytearray().join(map(self._contents, self._of_kind(_WIDE_INDICES)))
        self._relocations = {self._sections[x].info: x for x in self._of_kind(_RELOCATIONS)}
        self.symbols = list(self._read_symbols())

    def references(self, section: int) -> set[Symbol]:
        """Return the symbols that a section's code or data refers to."""
        if section not in self._relocations:
            return set()
        entries = self._contents(self._relocations[section])
        return {self.symbols[number] for (number,) in _RELOCATION_SYMBOL.iter_unpack(entries)}

    def add_suffix(self, names: Collection[str], suffix: str) -> None:
        """Rename these global symbols, and the groups that the linker would merge by name."""
        groups = {self._sections[each].info for each in self._of_kind(_GROUP)}
        for symbol in self.symbols:
            if symbol.number in groups or (not symbol.is_local and symbol.name in names):
                name = self._add_name(symbol.name + suffix)
                struct.pack_into("<I", self._entries, symbol.number * _SYMBOL.size, name)

    def add_alias(self, function: Symbol, name: str) -> None:
        """Give a function a second name, by which other files can refer to it."""
        *_, section, value, size = _SYMBOL.unpack_from(
            self._entries, function.number * _SYMBOL.size
        )
        self._entries += _SYMBOL.pack(
            self._add_name(name), _GLOBAL_FUNCTION, 0, section, value, size
        )
        self._wide += self._wide[4 * function.number :][:4]

    def drop_constructors(self) -> None:
        """Keep the constructors and destructors of this file's globals from running."""
        for index in (x for kind in _STARTUP_AND_EXIT for x in self._of_kind(kind)):
            self._set(index, self._sections[index]._replace(size=0))
            if relocations := self._relocations.get(index):
                self._set(relocations, self._sections[relocations]._replace(size=0))

    def save(self) -> None:
        """Write the changes. The tables have grown, so they move to the end of the file."""
        tables = {self._table: self._entries, self._sections[self._table].link: self._names}
        for index, contents in (
            tables | dict.fromkeys(self._of_kind(_WIDE_INDICES), self._wide)
        ).items():
            self._data += bytes(-len(self._data) % 8)
            self._set(
                index, self._sections[index]._replace(offset=len(self._data), size=len(contents))
            )
            self._data += contents
        self.path.write_bytes(self._data)

    def _read_symbols(self) -> Iterator[Symbol]:
        for number, (start, kind, _, section, _, _) in enumerate(
            _SYMBOL.iter_unpack(self._entries)
        ):
            name = self._names[start : self._names.index(0, start)].decode("latin-1")
            if section == _WIDE_INDEX:
                (index,) = struct.unpack_from("<I", self._wide, 4 * number)
            else:
                index = section if section < _FIRST_SPECIAL_INDEX else 0
            yield Symbol(name, number, index, kind >> 4 == 0)

    def _of_kind(self, kind: int) -> list[int]:
        return [index for index, section in enumerate(self._sections) if section.kind == kind]

    def _contents(self, index: int) -> bytearray:
        section = self._sections[index]
        return self._data[section.offset : section.offset + section.size]

    def _set(self, index: int, section: _Section) -> None:
        self._sections[index] = section
        _SECTION.pack_into(self._data, self._headers_at + index * _SECTION.size, *section)

    def _add_name(self, name: str) -> int:
        self._names += name.encode("latin-1") + b"\0"
        return len(self._names) - len(name) - 1


@dataclass(frozen=True)
class Definition:
    file: ObjectFile
    symbol: Symbol


class CallGraph:
    """What the functions of some object files can reach, once they are linked in this order."""

    def __init__(self, files: Sequence[ObjectFile]) -> None:
        self.files = files

    @functools.cached_property
    def globals(self) -> dict[str, Definition]:
        """The definition that the linker keeps for each global name."""
        return {
            symbol.name: Definition(file, symbol)
            for file in reversed(self.files)
            for symbol in file.symbols
            if symbol.section and not symbol.is_local
        }

    def reach(self, start: Definition, avoiding: tuple[str, ...] = ()) -> set[str]:
        """Return the names of all that is reached, but not through names with these prefixes."""
        names, waiting, seen = set(), [start], {(start.file, start.symbol.section)}
        while waiting:
            caller = waiting.pop()
            for symbol in caller.file.references(caller.symbol.section):
                if symbol.name.startswith(avoiding):
                    continue
                names.add(symbol.name)
                own = Definition(caller.file, symbol)
                callee = own if symbol.is_local else self.globals.get(symbol.name)
                if callee and (place := (callee.file, callee.symbol.section)) not in seen:
                    seen.add(place)
                    waiting.append(callee)
        return names
