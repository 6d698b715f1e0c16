"""Rendering an export's templates, in which users' text must stay text."""

import functools
import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2

from tilesweep.results.export.table import describe_interval, describe_problem, describe_weight


def render_template(name: str, context: dict[str, Any], vendors: Path | None = None) -> bytes:
    """Render one of the shared templates, or as `vendor/NAME` one from the folder `vendors`."""
    return _environment(vendors).get_template(f"{name}.j2").render(context).encode()


def _c_string(text: str | None) -> str:
    """Return a C string literal. Unlike a hexadecimal escape, an octal one has a fixed length."""
    if text is None:
        return "nullptr"
    escaped = re.sub(rb"[^\w .,:;=+()'-]", lambda byte: b"\\%03o" % ord(byte[0]), text.encode())
    return f'"{escaped.decode()}"'


def _markdown(text: str | None) -> str:
    """Escape text for one line of Markdown. An underscore inside a word is no markup, and stays."""
    line = " ".join((text or "").split())
    markup = r"[^\w .,;=+()'-]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\."
    return re.sub(markup, lambda mark: f"&#{ord(mark[0])};", line)


def _recipe_words(words: Iterable[str]) -> str:
    """Quote words for the shell, and then for a variable of make, which halves \\ before a #."""
    return re.sub(r"(\\*)#", r"\1\1\\#", shlex.join(words).replace("$", "$$"))


@functools.cache
def _environment(vendors: Path | None) -> jinja2.Environment:
    shared = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    own = jinja2.PrefixLoader({"vendor": jinja2.FileSystemLoader(vendors or [])})
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([own, shared]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "c_string": _c_string,
        "markdown": _markdown,
        "plain": lambda text: re.sub(r"[^A-Za-z0-9 .+-]", "", text),
        "words": _recipe_words,
        "problem": describe_problem,
        "interval": describe_interval,
        "weight": describe_weight,
        "percent": "{:.2%}".format,
    }
    return environment
