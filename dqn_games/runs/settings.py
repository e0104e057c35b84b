"""A run's settings, as plain data. Those of networks and learners are in the `settings.py` of their packages.

`config.py` fills these classes from presets and files, and `build.py` checks them and builds from them.
"""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, get_args

import tomli_w
from pydantic import Field

from dqn_games.environments.names import script_title, title_of
from dqn_games.games.game import plain_name
from dqn_games.learners.settings import LearnerSettings
from dqn_games.networks.settings import NetworkSettings
from dqn_games.support.arrays import NestedDict
from dqn_games.support.settings import Count, Positive, Settings, Span, Whole

MAX_THREADS = 64


class ConnectFourSettings(Settings):
    """Connect Four is built in."""

    name: Literal["connect4"]
    rows: Annotated[Whole, Field(ge=4, le=12)]
    """The board's height."""
    columns: Annotated[Whole, Field(ge=4, le=12)]
    """The board's width."""
    connect: Annotated[Whole, Field(ge=3, le=6)] = 4
    """The discs in a winning line."""

    @property
    def title(self) -> str:
        """The `name` of the game that these settings make."""
        return self.name


class Twenty48Settings(Settings):
    """2048 is built in."""

    name: Literal["2048"]
    size: Annotated[Whole, Field(ge=2, le=4)]
    """The side of the board."""

    @property
    def title(self) -> str:
        return self.name


class OtherGameSettings(Settings):
    """Every game that is not built in has these settings."""

    name: str
    move_limit: Count = 0
    """A game is cut short after this many moves. With 0, the game keeps its own limit."""


class GymSettings(OtherGameSettings):
    """This game is a Gymnasium environment."""

    name: Literal["gym"]
    id: str
    """The environment, which `--game` sets. An id that would run code is only compared with the one that you name."""
    spaces: str = ""
    """The spaces of an environment that was given from Python, so that its agent can act alone. A new run sets this."""
    frames: Annotated[Whole, Field(ge=0, le=16)] = 0
    """How many frames in a row the agent sees. With 0, it sees the observations."""
    frame_size: Annotated[Whole, Field(ge=8, le=256)] = 60
    """A frame's width and height, in pixels."""
    reduction: Literal["area", "cubic"] = "area"
    """How a frame is resized."""
    colour: bool = False
    """The agent also sees the colours of the newest frame."""
    raw_frames: bool = False
    """Older runs set this. An Atari move shows only its last screen, and a frame's own numbers decide its scale."""
    hold: Span = 1
    """Each action is repeated for this many of the environment's steps. `move_limit` counts those steps."""

    @property
    def title(self) -> str:
        return title_of(self.id)


VIEW_KEYS = ("frames", "frame_size", "reduction", "colour", "raw_frames", "hold")
"""These settings say how an agent sees and steps an environment. They leave its rules as they are."""


class ScriptSettings(GymSettings):
    """This game is a pygame script, which runs unchanged."""

    name: Literal["pygame"]  # type: ignore[assignment]
    id: str
    """The name of the script's file, which `--game` sets. It is only compared, and never run."""
    keys: str = ""
    """The keys that the agent may press, which `--keys` sets."""
    score: str = ""
    """The expression for the score, which `--score` sets."""
    over: str = ""
    """The expression that is true when a game is over, which `--over` sets."""
    frames: Annotated[Whole, Field(ge=1, le=16)] = 4
    """How many frames in a row the agent sees, one from each move."""
    hold: Annotated[Whole, Field(ge=0, le=1000)] = 0
    """The script's frames in one move. With 0, a move lasts about a fifteenth of a second."""

    @property
    def title(self) -> str:
        return script_title(self.id)


class OpenSpielSettings(OtherGameSettings):
    """This game is one of OpenSpiel's."""

    name: Literal["openspiel"]
    string: str
    """OpenSpiel's name for the game, with its parameters. `--game` sets it."""
    symmetries: str = "none"
    """The names of the board's symmetries, with commas between them, or `all` or `none`."""

    @property
    def title(self) -> str:
        return plain_name(f"openspiel:{self.string}")


class OwnGameSettings(OtherGameSettings):
    """This game is the user's own: a plain class, or a subclass of `Game`."""

    name: Literal["custom"]
    class_name: str
    """The name of the class, which `--game` sets. It is only compared, and never imported."""
    symmetries: str = "none"
    """The names of the board's symmetries, with commas between them. A new run takes them from the class."""
    board_range: Annotated[list[int], Field(max_length=2)] = []  # noqa: RUF012
    """The lowest and the highest number on a plain class's board. A new run takes them from the class."""

    @property
    def title(self) -> str:
        return self.class_name


GameSettings = (
    ConnectFourSettings | Twenty48Settings | GymSettings | ScriptSettings | OpenSpielSettings | OwnGameSettings
)


class SaveSettings(Settings):
    every: Positive
    """The steps between checkpoints."""
    keep: Annotated[Whole, Field(ge=2, le=1000)]
    """How many checkpoints stay."""


class EvalSettings(Settings):
    every: Count
    """The steps between evaluations, or 0 for none. They never change what is learned."""
    games: Annotated[Whole, Field(ge=2, le=100_000)]
    """The games in each evaluation."""
    opponent: str
    """The AGENT to play against. If it is a file of code, name it again with `--set` when you resume."""
    earlier: Annotated[Whole, Field(ge=0, le=20)] = 0
    """With two players, each evaluation also plays this many earlier versions of the agent, for the Elo curve."""


class LogSettings(Settings):
    every: Positive
    """The steps between rows of metrics."""


class Config(Settings):
    """A config holds every setting of a run."""

    preset: str
    """The preset that gives every value which you do not."""
    seed: Annotated[Whole, Field(ge=0, lt=2**63)]
    """All of the run's randomness comes from this."""
    steps: Positive
    """The length of the run. A step is one move in one game."""
    threads: Annotated[Whole, Field(ge=1, le=MAX_THREADS)]
    """CPU threads, divided among the agents. An agent splits a batch into one part for each of its threads."""
    parallel_games: Annotated[Whole, Field(ge=1, le=65_536)]
    """The games played side by side. In a round of training, each of them makes one move for each seat."""
    game: Annotated[GameSettings, Field(discriminator="name")]
    """The game, which its `name` chooses."""
    network: Annotated[NetworkSettings, Field(discriminator="kind")]
    """The network, which its `kind` chooses."""
    learner: Annotated[LearnerSettings, Field(discriminator="kind")]
    """The learner, which its `kind` chooses."""
    save: SaveSettings
    """When checkpoints are written."""
    eval: EvalSettings
    """How the agent is evaluated while it trains."""
    log: LogSettings
    """When metrics are written."""
    own: dict[str, bool | int | float] = {}  # noqa: RUF012
    """The numeric attributes of a learner of your own, each as `own.NAME`."""

    def to_toml(self) -> str:
        """Write a complete config file. It leaves out what only a learner of one's own uses, if there is none."""
        values = self.model_dump()
        if not self.own:
            del values["own"]
        if values["learner"].get("subclass") == "":
            del values["learner"]["subclass"], values["learner"]["strict"]
        return tomli_w.dumps(values)

    def flat(self) -> NestedDict:
        """Return the values by dotted key."""
        return dict(flatten(self.model_dump()))


SECTIONS = {"game": "name", "network": "kind", "learner": "kind"}
"""These sections come in kinds. Each has the key that chooses one."""


def kinds_of(section: str) -> dict[str, type[Settings]]:
    """Return a section's classes, by the value that chooses each."""
    classes = get_args(Config.model_fields[section].annotation)
    return {get_args(one.model_fields[SECTIONS[section]].annotation)[0]: one for one in classes}


def flatten(tree: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield each value with its dotted key. Settings are at most one table deep."""
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", item) for inner, item in value.items())
        else:
            yield ("game.name" if key == "game" else key), value


def nested(values: Mapping[str, Any]) -> NestedDict:
    """Undo `flatten`."""
    tree: NestedDict = {}
    for key, value in values.items():
        section, dot, name = key.partition(".")
        if not dot:
            tree[key] = value
        elif isinstance(tree.setdefault(section, {}), dict):
            tree[section][name] = value
    return tree
