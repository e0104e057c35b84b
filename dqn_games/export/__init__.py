"""What leaves dqn-games: an agent in a format that runs without it, and our games as other libraries' environments.

`import dqn_games` runs this file. So the two functions here load no rules until an environment is made.
"""

import importlib.util
from typing import Any

from dqn_games.support.errors import import_extra


def register_with_gymnasium() -> None:
    if importlib.util.find_spec("gymnasium"):
        import gymnasium

        gymnasium.register("dqn_games/2048-v0", "dqn_games.export.environments:Twenty48Env")


def connect4_env(
    observation: str = "board", render_mode: str | None = None, rows: int = 6, columns: int = 7, connect: int = 4
) -> Any:
    """Return Connect Four as a PettingZoo AEC environment. `observation` is "board" or "pixels"."""
    import_extra("pettingzoo", "gym")
    from dqn_games.export.zoo_connect4 import wrapped_env

    return wrapped_env(observation, render_mode, rows, columns, connect)
