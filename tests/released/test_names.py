"""Users' programs rely on what names.json lists. A release may add to it, and takes nothing out."""

import dataclasses
import hashlib
import importlib
import json
import re
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import typer.main

from support import ROOT
from tilesweep.cli.main import app
from tilesweep.core.settings import Settings
from tilesweep.families import family as declarations
from tilesweep.families.candidates import default_kernel
from tilesweep.families.registry import all_families
from tilesweep.families.render import render

RELEASED = json.loads(Path(__file__).with_name("names.json").read_text())
EXAMPLES = ROOT / "config/examples"


def test_keys_keep_their_names_and_defaults():
    defaults = Settings().model_dump(mode="json")
    assert {key: defaults[key] for key in RELEASED["keys"]} == RELEASED["keys"]


@pytest.mark.parametrize(("words", "options"), RELEASED["commands"].items())
def test_commands_keep_their_options(words, options):
    command = typer.main.get_command(app)
    for word in words.split():
        command = command.commands[word]
    assert set(options) <= {option for each in command.params for option in each.opts}


@pytest.mark.parametrize(("module", "names"), RELEASED["imports"].items())
def test_import_paths_stay(module, names):
    assert [name for name in names if not hasattr(importlib.import_module(module), name)] == []


@pytest.mark.parametrize(("record", "names"), RELEASED["fields"].items())
def test_a_familys_declaration_keeps_its_fields_in_order(record, names):
    fields = [field.name for field in dataclasses.fields(getattr(declarations, record))]
    assert fields[: len(names)] == names


@pytest.mark.parametrize(("template", "blocks"), RELEASED["blocks"].items())
def test_templates_keep_their_blocks(template, blocks):
    text = (Path(declarations.__file__).parent / template).read_text()
    assert set(blocks) <= set(re.findall(r"{%-? block (\w+)", text))


@pytest.mark.parametrize(("name", "released"), RELEASED["sources"].items())
def test_sources_are_emitted_byte_for_byte_so_that_caches_stay_valid(name, released):
    family = all_families(EXAMPLES / "families", EXAMPLES / "cuda_families")[name]
    kernels = [default_kernel(family, kind) for kind in family.kinds[: released["kinds"]]]
    text = "".join(render(family, kernel) for kernel in kernels)
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == released["sha256"]


def test_a_sweep_keeps_its_columns_and_the_numbers_in_its_exported_headers(sweep):
    folder = sweep(families="pp_matmul", space={"m0": 32, "n0": 32, "k0": 64, "block_dim": 20})
    axes = all_families()["pp_matmul"].wide.axes
    for table, released in RELEASED["columns"].items():
        schema = pq.read_schema(folder / f"{table}.parquet")
        columns = [(field.name, str(field.type)) for field in schema if field.name not in axes]
        assert columns[: len(released)] == list(released.items())

    c_header = (folder / "export/tilesweep_gemm.h").read_text()
    cpp_header = (folder / "export/tilings/pp_matmul.h").read_text()
    for numbers in RELEASED["numbers"].values():
        for name, number in numbers.items():
            assert f"TILESWEEP_{name.upper()} = {number}," in c_header
            assert f"k{name.title().replace('_', '')} = {number}," in cpp_header
