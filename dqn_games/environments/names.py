"""How an environment is named after `gym:`. This file loads without Gymnasium, which is an optional extra."""

from dqn_games.games.game import plain_name
from dqn_games.own import user_code

PREFIX = "gym:"


def title_of(gym_id: str) -> str:
    """Return the game's name. An environment in a file is known by its own name, so the file may move or be renamed."""
    halves = user_code.split_name(gym_id)
    return plain_name(PREFIX + (halves[1] if halves else gym_id))
