import dataclasses
import io
import json
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

from docs import generate
from dqn_games.runs import config
from dqn_games.runs.settings import SECTIONS, kinds_of
from dqn_games.support.files import PRETRAINED
from dqn_games.training import trainer
from tests.cli.test_promises import COMMANDS
from tests.support import ROOT

PAGES = {path: path.read_text(encoding="utf-8") for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
STEP = re.compile(r"^    (dqn-[^\n]*)|^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)  # a command, or Python


def test_the_reference_is_up_to_date():
    is_current = PAGES[ROOT / "docs/reference.md"] == generate.reference()
    assert is_current, "a flag or a setting has changed, so run `python docs/generate.py`, and commit docs/reference.md"


def test_the_reference_has_every_flag_and_setting():
    flags = {flag for command in COMMANDS.values() for p in command.params for flag in p.opts if flag.startswith("-")}
    keys = {key for section in SECTIONS for kind in kinds_of(section).values() for key in kind.model_fields}
    keys |= {key.rpartition(".")[2] for key in config.from_preset("connect4", "classic").flat()}
    assert flags | keys <= set(re.findall(r"[-\w]+", PAGES[ROOT / "docs/reference.md"]))


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_ends_with_examples_that_are_not_wrapped(cli, name):
    _, examples = cli(name, "--help").out.split("Examples:\n")
    assert examples and all(line.split()[0] == name for line in examples.splitlines())


def test_every_page_that_the_code_names_exists():
    for folder in ("dqn_games", "configs", "examples", "benchmarks"):
        for pattern in ("*.py", "*.toml", "*.ipynb"):
            for path in (ROOT / folder).rglob(pattern):
                for page in re.findall(r"docs/[\w-]+\.md", path.read_text(encoding="utf-8")):
                    assert (ROOT / page).exists(), f"{path} names {page}"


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
    _, packages = PAGES[ROOT / "docs/contributing.md"].split("## The packages")
    assert re.findall(r"^\| `(\w+)` \|[^|]*\|$", packages, re.MULTILINE) == layers


def table_rows(page):
    return [line for line in PAGES[ROOT / page].splitlines() if line.startswith("| ")]


@pytest.mark.parametrize("path", sorted(PRETRAINED.glob("*/card.json")), ids=lambda path: path.parent.name)
def test_a_shipped_agents_row_of_the_results_has_its_cards_figures_in_order(path):
    card, preset = json.loads(path.read_text()), path.parent.name.rpartition("-")[2]
    figures = [f"{match['score']:.3f}" for match in card["matches"]]
    figures = figures or [f"{card['mean']:,.0f}" if card["game"] == "2048" else f"{card['mean']:.1f}"]
    rows = [row.replace("*", "") for row in table_rows("docs/results.md") if f"`{preset}`, shipped |" in row]
    assert any(f"| {' | '.join(figures)} |" in row for row in rows)


def test_each_headline_figure_of_the_readme_is_in_a_row_of_the_results_that_names_its_preset_or_its_game():
    headlines = [row for row in table_rows("README.md") if "**" in row]
    assert len(headlines) == PAGES[ROOT / "README.md"].count("**") / 2 > 3
    for headline in headlines:
        last_flag, figure = re.search(r"([^ ]+)` \|.*(\*\*.+\*\*)", headline).groups()
        name = last_flag.removeprefix("gym:")
        assert any(name in row and figure in row for row in table_rows("docs/results.md")), headline


def test_every_command_of_the_manual_has_flags_that_exist():
    lines = [line for text in PAGES.values() for line, _ in STEP.findall(text) if line]
    assert len(lines) > 50
    for line in lines:
        name, *flags = shlex.split(line)
        if "--help" not in flags:
            COMMANDS[name].make_context(name, flags)


@pytest.fixture
def clone(monkeypatch):
    """Give the files that a reader has, and stop each training after a second."""
    for folder in ("examples", "benchmarks"):
        shutil.copytree(ROOT / folder, folder)
    sweep = Path("examples/sweep.toml")
    sweep.write_text(sweep.read_text().replace("[0, 1, 2]", "[0]").replace("200_000", "20_000"))
    Path("handed-in").mkdir()
    Path("handed-in/ada.py").write_text("def play(boards):\n    return (boards[:, 0] == 0).argmax(axis=1)\n")

    def train_briefly(request, train=trainer.train, **more):
        return train(dataclasses.replace(request, budget=None, max_time=1), **more)

    monkeypatch.setattr(trainer, "train", train_briefly)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr("sys.stdin", io.StringIO())


FEWER_GAMES = {"dqn-eval": ["--games", 2], "dqn-tournament": ["--games", 2]}


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if STEP.search(PAGES[page])], ids=lambda page: page.stem)
def test_a_pages_commands_and_python_run(cli, clone, page):
    """Python that begins with the name of a file is saved under that name. The rest runs, in the page's order."""
    steps = []
    for line, code in STEP.findall(PAGES[page]):
        if file := re.match(r"# (\w+\.py)\n", code):
            Path(file[1]).write_text(code, encoding="utf-8")
        else:
            steps.append((line, code))

    variables = {}
    for line, code in steps:
        if code:
            exec(code, variables)
        elif "--agent human" not in line:  # that needs a person at a window
            name, *flags = shlex.split(line)
            outcome = cli(name, *flags, *FEWER_GAMES.get(name, []))
            only_suggests_flags = re.fullmatch(r"dqn-train --game pygame:\S+", line)
            assert outcome.code == (2 if only_suggests_flags else 0), f"{line}\n{outcome.err}"
