"""`--game gym:...`: how a Gymnasium environment is named and stored. `gym_game.py` plays it."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, cast

from pydantic import Field

from dqn_games.games.contract import Environment
from dqn_games.games.game import Game
from dqn_games.games.kind import GameKind, plain_name, with_move_limit
from dqn_games.own import user_code
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError, UnnamedGameError, import_extra
from dqn_games.support.settings import Count, Span, Whole

if TYPE_CHECKING:
    from dqn_games.environments.game import GymGame

PREFIX = "gym:"


class GymSettings(GameKind):
    name: Literal["gym"]
    id: str  # MODULE:ENV_ID and FILE.py:Name would run code, so such an id is only compared with the one named
    move_limit: Count = 0
    frames: Annotated[Whole, Field(ge=0, le=16)] = 0  # with 0, the agent sees the observation and no frames
    frame_size: Annotated[Whole, Field(ge=8, le=256)] = 60
    reduction: Literal["area", "cubic"] = "area"
    hold: Span = 1
    usage: ClassVar[str] = f"{PREFIX}ENV_ID"

    @classmethod
    def load(cls, text: str) -> Game | None:
        text = text.strip()
        return _open(text[len(PREFIX) :].strip()) if text.lower().startswith(PREFIX) else None

    @classmethod
    def keys_of(cls, game: Game) -> NestedDict | None:
        if not isinstance(game, Environment):
            return None
        return {"game.name": "gym", "game.id": game.gym_id, "preset": "pixels" if game.has_frames else "dqn"}

    @property
    def title(self) -> str:
        return title_of(self.id)

    def check_new_run(self, settings: NestedDict) -> None:
        if settings["eval.opponent"] != "random":
            raise InputError("eval.opponent is for games of two players, and an environment has one")
        if not self.frames and (self.frame_size, self.reduction) != (60, "area"):
            raise InputError("game.frame_size and game.reduction are for frames; add --preset pixels")
        for key in ("network.mirror", "learner.augment"):
            if settings.get(key):
                raise InputError(f"{key} needs a game with symmetries, and an environment has none")

    def make(self, named: Game | None) -> Game:
        if named is None and ":" in self.id:
            raise UnnamedGameError(f"{self.id} runs code of yours, so it must be named again: --game {PREFIX}{self.id}")
        game = cast("GymGame", named or _open(self.id))
        from dqn_games.environments.frames import Camera

        camera = Camera(self.frames, self.frame_size, self.reduction) if self.frames else None
        return with_move_limit(game.seen_through(camera, self.hold), self.move_limit)


def title_of(gym_id: str) -> str:
    """Return the game's name. An environment in a file is known by its own name, so the file may move or be renamed."""
    halves = user_code.split_name(gym_id)
    return plain_name(PREFIX + (halves[1] if halves else gym_id))


def _open(name: str) -> Game:
    import_extra("gymnasium", "gym")
    from dqn_games.environments.game import GymGame

    return GymGame(name)
