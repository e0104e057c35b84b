"""The two environments' front doors, which load no rules until an environment is made."""

import importlib.util
from typing import Any

from dqn_games.support.errors import import_extra


def register_with_gymnasium() -> None:
    if importlib.util.find_spec("gymnasium"):
        import gymnasium

        gymnasium.register("dqn_games/2048-v0", "dqn_games.export.gym_2048:Twenty48Env")


def connect4_env(
    observation: str = "board", render_mode: str | None = None, rows: int = 6, columns: int = 7, connect: int = 4
) -> Any:
    """Connect Four as a PettingZoo AEC environment. `observation` is "board" or "pixels"."""
    import_extra("pettingzoo", "gym")
    from dqn_games.export.zoo_connect4 import wrapped_env

    return wrapped_env(observation, render_mode, rows, columns, connect)
