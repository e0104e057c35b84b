import json
import re
import shlex
import shutil
import tomllib

import pytest

from dqn_games.runs import config
from dqn_games.runs.settings import SECTIONS, kinds_of
from dqn_games.support.files import PRETRAINED
from tests.cli.test_promises import COMMANDS
from tests.support import ROOT

PAGES = {path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def test_every_flag_and_setting_is_in_the_manual():
    flags = {flag for command in COMMANDS.values() for p in command.params for flag in p.opts if flag.startswith("-")}
    assert flags <= set(re.findall(r"(?<![\w-])-[-\w]+", PAGES[ROOT / "docs/commands.md"]))
    keys = {key for section in SECTIONS for kind in kinds_of(section).values() for key in kind.model_fields}
    keys |= {key.rpartition(".")[2] for key in config.from_preset("connect4", "classic").flat()}
    assert keys <= set(re.findall(r"(\w+)`", PAGES[ROOT / "docs/settings.md"]))


def test_every_link_resolves():
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor and target.suffix == ".md":
                headings = re.findall(r"^#+ (.*)", PAGES[target], re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], anchor


def test_a_link_to_the_code_points_at_the_file_that_defines_its_name():
    links = re.findall(r"(\w+)`\]\((\.\./dqn_games/[^)]+)\)", PAGES[ROOT / "docs/dqn.md"])
    assert len(links) > 15
    for name, file in links:
        source = (ROOT / "docs" / file).read_text(encoding="utf-8")
        assert name == "py" or re.search(rf"(def|class) {name}\b", source), f"{name} is not in {file}"


def test_the_architecture_lists_the_packages_in_the_order_of_their_layers():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    assert re.findall(r"^\| `(\w+)` \|[^|]*\|$", PAGES[ROOT / "docs/architecture.md"], re.MULTILINE) == layers


def table_rows(page):
    return [line for line in PAGES[ROOT / page].splitlines() if line.startswith("| ")]


@pytest.mark.parametrize("path", sorted(PRETRAINED.glob("*/card.json")), ids=lambda path: path.parent.name)
def test_a_shipped_agents_row_of_the_results_has_its_cards_figures_in_order(path):
    card, preset = json.loads(path.read_text()), path.parent.name.rpartition("-")[2]
    figures = [f"{match['score']:.3f}" for match in card["matches"]]
    figures = figures or [f"{card['mean']:,.0f}" if card["game"] == "2048" else f"{card['mean']:.1f}"]
    rows = [row.replace("*", "") for row in table_rows("docs/results.md") if f"`{preset}`, shipped |" in row]
    assert any(f"| {' | '.join(figures)} |" in row for row in rows)


def test_each_headline_figure_of_the_readme_is_in_a_row_of_the_results_that_names_the_same_preset():
    headlines = [row for row in table_rows("README.md") if "**" in row]
    assert len(headlines) == PAGES[ROOT / "README.md"].count("**") / 2 > 4
    for headline in headlines:
        preset, figure = re.search(r"(`\w+`).*(\*\*.+\*\*)", headline).groups()
        assert any(preset in row and figure in row for row in table_rows("docs/results.md")), headline


@pytest.mark.slow
def test_the_tutorials_commands_run_at_small_sizes(cli):
    shutil.copytree(ROOT / "examples", "examples")
    lines = re.findall(r"^    (dqn-.*)", PAGES[ROOT / "docs/tutorial.md"], re.MULTILINE)
    assert len(lines) > 8
    for line in lines:
        name, *flags = shlex.split(line)
        smaller = {"dqn-train": ["--max-time", "2s"], "dqn-eval": ["--games", 4]}.get(name, [])
        assert cli(name, *flags, *smaller).code == 0, line
