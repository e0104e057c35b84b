import json
import re
import shlex
import shutil

import pytest

from dqn_games.files import PRETRAINED
from dqn_games.runs import config
from tests.cli.test_promises import COMMANDS
from tests.support import ROOT

PAGES = {path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def test_every_flag_and_setting_is_in_the_manual():
    flags = {flag for command in COMMANDS.values() for p in command.params for flag in p.opts if flag.startswith("-")}
    assert flags <= set(re.findall(r"(?<![\w-])-[-\w]+", PAGES[ROOT / "docs/commands.md"]))
    presets = [config.from_preset(game, name) for game in ("connect4", "2048") for name in config.preset_names(game)]
    keys = {key.rpartition(".")[2] for preset in presets for key in preset.flat()}
    assert keys <= set(re.findall(r"(\w+)`", PAGES[ROOT / "docs/settings.md"]))


def test_every_link_resolves():
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", PAGES[target], re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], anchor


def test_the_results_agree_with_the_shipped_cards():
    results = PAGES[ROOT / "docs/results.md"]
    for path in PRETRAINED.glob("*/card.json"):
        card = json.loads(path.read_text())
        figures = [f"{match['score']:.3f}" for match in card["matches"]] or [f"{card['mean']:,.0f}"]
        assert all(figure in results for figure in figures), path


@pytest.mark.slow
def test_the_tutorials_commands_run_at_small_sizes(cli):
    shutil.copytree(ROOT / "examples", "examples")
    lines = re.findall(r"^    (dqn-.*)", PAGES[ROOT / "docs/tutorial.md"], re.MULTILINE)
    assert len(lines) > 8
    for line in lines:
        name, *flags = shlex.split(line)
        smaller = {"dqn-train": ["--max-time", "2s"], "dqn-eval": ["--games", 4]}.get(name, [])
        assert cli(name, *flags, *smaller).code == 0, line
