"""Writes the second half of reference.md from the commands' help and the settings' descriptions.

python docs/generate.py
"""

import importlib
import inspect
import re
import textwrap
import tomllib
from pathlib import Path
from typing import Literal, get_args, get_origin

import click

from dqn_games.runs.settings import SECTIONS, Config, kinds_of
from dqn_games.support.settings import Settings
from dqn_games.training.sweep_file import SweepFile

REFERENCE = Path(__file__).with_name("reference.md")
MARK = "<!-- docs/generate.py writes the rest of this page. Change the help or the docstring, and run it. -->"


def commands():
    """Return the commands by name, in the order of pyproject.toml."""
    project = tomllib.loads((REFERENCE.parent.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    modules = {name: entry.removesuffix(":main") for name, entry in project["scripts"].items()}
    return {name: importlib.import_module(module).main for name, module in modules.items()}


def paragraph(text, indent=""):
    return textwrap.fill(" ".join(text.split()), 120, subsequent_indent=indent, break_on_hyphens=False)


def bullets(entries):
    return "\n".join(paragraph(f"- `{name}`: {meaning}", indent="  ") for name, meaning in entries)


def command_blocks(name, command, explained):
    """Yield a command's heading, examples, purpose and flags. Those that are `explained` above are only named."""
    context = click.Context(command)
    flags = [option.get_help_record(context) for option in command.params if isinstance(option, click.Option)]
    repeated = [f"`{flag.split()[0]}`" for flag, meaning in flags if (flag, meaning) in explained]
    new = [entry for entry in flags if entry not in explained]
    explained.update(new)
    yield f"### {name}"
    yield "\n".join(f"    {example}" for example in command.examples)
    yield paragraph(inspect.cleandoc(command.help).split("\n\n")[0])
    yield bullets((flag, re.sub(r"\[required\]", "Required.", meaning)) for flag, meaning in new)
    if repeated:
        yield f"As above: {', '.join(repeated)}."


def meaning_of(name, field):
    if not field.description:
        raise ValueError(f"the setting {name} needs a docstring, which becomes its entry in the reference")
    if get_origin(field.annotation) is not Literal:
        return field.description
    choices = ", ".join(f"`{choice}`" for choice in get_args(field.annotation))
    return f"{field.description} One of {choices}."


def general_settings():
    """Yield the dotted key and the meaning of each setting that every run has."""
    for name, field in Config.model_fields.items():
        if name in SECTIONS:
            continue
        is_table = inspect.isclass(field.annotation) and issubclass(field.annotation, Settings)
        if is_table:
            for key, inner in field.annotation.model_fields.items():
                yield f"{name}.{key}", meaning_of(key, inner)
        else:
            yield name, meaning_of(name, field)


def section_blocks(section):
    """Yield a section's settings, each once, under the kinds that have it."""
    chooser = SECTIONS[section]
    kinds = kinds_of(section)
    owners = {}
    for kind, settings in kinds.items():
        for name, field in settings.model_fields.items():
            if name != chooser:
                owners.setdefault((name, meaning_of(name, field)), []).append(f"`{kind}`")
    groups = {}
    for (name, meaning), its_kinds in owners.items():
        groups.setdefault(", ".join(its_kinds), []).append((name, meaning))

    yield f"### {section}"
    choices = ", ".join(f"`{kind}`" for kind in kinds)
    yield paragraph(f"Each key begins with `{section}.`, and `{section}.{chooser}` is one of {choices}.")
    for its_kinds, entries in groups.items():
        yield f"**For {its_kinds}:**"
        yield bullets(entries)


def reference():
    """Return the whole page as it should be."""
    written_by_hand, _ = REFERENCE.read_text(encoding="utf-8").split(MARK)
    blocks = [written_by_hand + MARK, "## Commands"]
    explained = set()
    for name, command in commands().items():
        blocks += command_blocks(name, command, explained)
    blocks += ["## Settings", bullets(general_settings())]
    for section in SECTIONS:
        blocks += section_blocks(section)
    sweep_keys = [(name, meaning_of(name, field)) for name, field in SweepFile.model_fields.items()]
    blocks += ["## A sweep's file", bullets(sweep_keys)]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    REFERENCE.write_text(reference(), encoding="utf-8", newline="\n")
