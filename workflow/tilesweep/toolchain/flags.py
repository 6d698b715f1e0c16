"""The user's changes to the flags that kernels are built with: `add_flags` and `remove_flags`."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tilesweep.core.errors import UserError
from tilesweep.core.settings import Settings, parse_settings
from tilesweep.toolchain.toolchain import Toolchain

_FOR_THE_LINKER = ("-l", "-L", "-Wl,", "-Xlinker")
_NOT_LIBRARIES = ("-lineinfo",)
# nvcc puts its arguments into commands for a shell, which gives these no meaning.
_PLAIN_FOR_A_SHELL = re.compile(r"[\w@%+=:,./-]+", re.ASCII)

Option = tuple[str, ...]
"""A flag with the words that are its value, such as `-x asc`."""


@dataclass(frozen=True)
class FlagEdits:
    added: tuple[Option, ...] = ()
    removed: tuple[Option, ...] = ()

    @classmethod
    def from_settings(cls, settings: Settings) -> "FlagEdits":
        return cls(options_in(settings.add_flags or ()), options_in(settings.remove_flags or ()))

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "FlagEdits":
        """Read the edits in a manifest's `config`, with the checks that a user's settings get."""
        keys = {key: config.get(key) for key in ("add_flags", "remove_flags")}
        return cls.from_settings(parse_settings(keys))

    def kept(self, words: Sequence[str]) -> tuple[str, ...]:
        """Return the words less the removed flags."""
        return _words(each for each in options_in(words) if each not in self.removed)

    def kept_libraries(self, names: Sequence[str]) -> tuple[str, ...]:
        return tuple(name for name in names if (f"-l{name}",) not in self.removed)

    def compiling(self, words: Sequence[str]) -> tuple[str, ...]:
        """Return a compile command's flags. The added ones come last, where they win."""
        return self.kept(words) + _words(x for x in self.added if not _is_for_the_linker(x))

    def linking(self, words: Sequence[str]) -> tuple[str, ...]:
        """Return a link command's flags."""
        return self.kept(words) + _words(filter(_is_for_the_linker, self.added))

    def apply(self, toolchain: Toolchain) -> Toolchain:
        if toolchain.uses_shell:
            self.check_plain_for_nvcc()
        flags, link = self.compiling(toolchain.flags), toolchain.link
        if not link:
            return replace(toolchain, flags=self.linking(()) + flags)
        libraries = self.kept_libraries(link.libraries)
        link = replace(link, flags=self.linking(link.flags), libraries=libraries)
        return replace(toolchain, flags=flags, link=link)

    def check_plain_for_nvcc(self) -> None:
        """Raise UserError for an added word that nvcc's shell would interpret."""
        for word in _words(self.added):
            if not _PLAIN_FOR_A_SHELL.fullmatch(word):
                raise UserError(
                    f"Bad add_flags {word!r:.200}: nvcc hands its flags to a shell, "
                    "so use only letters, digits and _ @ % + = : , . / -"
                )

    def check_removes_from(self, toolchains: Iterable[Toolchain]) -> None:
        """Raise UserError for a removed flag that none of these has, which may be misspelt."""
        commands = [x for t in toolchains for x in (t.flags, t.link.words if t.link else ())]
        present = dict.fromkeys(option for words in commands for option in options_in(words))
        for option in self.removed if present else ():
            if option not in present:
                raise UserError(
                    f"Bad remove_flags: no kernel is built with {shlex.join(option)!r:.200}. "
                    f"The flags are: {shlex.join(_words(present))}"
                )


def options_in(words: Sequence[str]) -> tuple[Option, ...]:
    """Join each flag with its value: the word after -mllvm or the like, and any with no dash."""
    options: list[Option] = []
    for word in words:
        awaits_value = options[-1:] in ([("-mllvm",)], [("-Xlinker",)], [("-Xcompiler",)])
        if options and (awaits_value or not word.startswith("-")):
            options[-1] += (word,)
        else:
            options.append((word,))
    return tuple(options)


def _words(options: Iterable[Option]) -> tuple[str, ...]:
    return tuple(word for option in options for word in option)


def _is_for_the_linker(option: Option) -> bool:
    return option[0].startswith(_FOR_THE_LINKER) and option[0] not in _NOT_LIBRARIES
