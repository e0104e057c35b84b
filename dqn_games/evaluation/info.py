"""Averages the numbers in the last `info` of an environment's episodes, such as `is_success`, for cards and tables.

A key may be missing from some episodes, or hold NaN there. Its mean is then over the others, and is always shown with
their count: a key that is set only on success would otherwise look like a success every time.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from dqn_games.evaluation.tables import Table
from dqn_games.support.arrays import NestedDict
from dqn_games.support.quantities import score_text

_MOST_NAMED = 10  # of the keys that are left out


def info_figures(episodes: Sequence[Mapping[str, float | None]]) -> NestedDict:
    """Return a card's `info`, how many episodes each of its means is over, and the keys that never hold a number.

    In each of the `episodes`, None stands for a value that is not one number, such as a text.
    """
    values: dict[str, list[float]] = {}
    for episode in episodes:
        for key, number in episode.items():
            seen = values.setdefault(key, [])
            if number is not None and math.isfinite(number):
                seen.append(number)
    counted = {key: seen for key, seen in values.items() if seen}
    return {
        "info": {key: float(np.mean(seen)) for key, seen in counted.items()},
        "info_games": {key: len(seen) for key, seen in counted.items()},
        "info_left_out": [key for key in values if key not in counted],
    }


def pooled_info(cards: Sequence[NestedDict]) -> NestedDict:
    """Return `info` and `info_games` over all the episodes of several cards."""
    totals: dict[str, float] = {}
    games: dict[str, int] = {}
    for card in cards:
        for key, mean in card["info"].items():
            totals[key] = totals.get(key, 0.0) + mean * card["info_games"][key]
            games[key] = games.get(key, 0) + card["info_games"][key]
    means = {key: total / games[key] for key, total in totals.items()}
    return {"info": means, "info_games": games, "games": sum(card["games"] for card in cards)}


def info_parts(names: Sequence[str], players: Sequence[NestedDict], cards: Sequence[NestedDict]) -> list[Table | str]:
    """Return a table with a column for each of the `players`, and a note on the keys that the `cards` leave out."""
    keys = list(dict.fromkeys(key for player in players for key in player["info"]))
    parts: list[Table | str] = []
    if keys:
        rows = [[key, *(_mean_text(player, key) for player in players)] for key in keys]
        parts += ["", Table(["mean of the last info", *names], rows)]
    left_out = list(dict.fromkeys(key for card in cards for key in card["info_left_out"] if key not in keys))
    if left_out:
        more = ", and more" if len(left_out) > _MOST_NAMED else ""
        parts.append(f"Not one finite number in the last info, so no mean: {', '.join(left_out[:_MOST_NAMED])}{more}.")
    return parts


def _mean_text(player: NestedDict, key: str) -> str:
    count, games = player["info_games"].get(key, 0), player["games"]
    mean = score_text(player["info"][key]) if count else "-"
    return mean if count == games else f"{mean} (in {count:,} of {games:,} games)"
