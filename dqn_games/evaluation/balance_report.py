"""A card's `balance` in words, with the first moves' scores drawn on the board."""

import html

from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import printable

_LISTED = 12
_MOSTLY = 0.9


def balance_html(card: NestedDict) -> str:
    text = "\n".join(map(printable, balance_lines(card)))
    return f"<pre>{html.escape(text)}</pre>" if text else ""


def balance_lines(card: NestedDict) -> list[str]:
    """Return the lines for a card, which are none if it has no `balance`."""
    if not (balance := card.get("balance")):
        return []
    low, high = balance["interval"]
    cut = f", of which {balance['cut']:,} were cut at the move limit" if balance["cut"] else ""
    lines = [
        "",
        f"Balance, from {balance['games']:,} games against itself ({balance['distinct']:,} distinct):",
        f"  the first seat wins   {balance['first']:6.1%}  (95% interval {low:.0%} to {high:.0%})",
        f"  draws                 {balance['draws']:6.1%}{cut}",
        f"  the second seat wins  {balance['second']:6.1%}",
    ]
    if balance["too_weak"]:
        lines.append(f"This agent is too weak to show whether the game is fair: {'; '.join(balance['doubts'])}.")
        lines.append("Add --search 100, or train an agent for longer. The preset `strong` learns fastest.")
    else:
        lines.append(_verdict(balance))
    return [*lines, "", *_opening_lines(balance)]


def balance_summary(card: NestedDict) -> str:
    """Return one line, for a table of several agents."""
    balance = card["balance"]
    shares = f"first {balance['first']:.0%}, draws {balance['draws']:.0%}, second {balance['second']:.0%}"
    return f"Balance by {card['agent']}: {shares}. {'Too weak to judge.' if balance['too_weak'] else _verdict(balance)}"


def _verdict(balance: NestedDict) -> str:
    low, high = balance["score_interval"]
    if balance["draws"] >= _MOSTLY:
        return "At this level of play, the game is a draw."
    if low > 0.5 or high < 0.5:
        return f"At this level of play, the game favours the {'first' if low > 0.5 else 'second'} seat."
    return f"These games do not show that either seat is favoured: the first scores {low:.2f} to {high:.2f}."


def _opening_lines(balance: NestedDict) -> list[str]:
    openings = sorted(balance["openings"], key=lambda opening: -opening["score"])
    lines = [f"The first seat's score after each first move (1 is a win; {openings[0]['games']:,} games each):"]
    if balance["board"]:
        lines += _board_lines(balance["board"])
        if balance["board"].get("best_of_several"):
            lines.append("A cell shows the best of the moves that start there.")
    listed = [f"{opening['move']} ({opening['score']:.2f})" for opening in openings]
    if len(listed) <= _LISTED:
        lines.append(f"From best to worst: {', '.join(listed)}.")
    else:
        lines.append(f"Best: {', '.join(listed[: _LISTED // 2])}.")
        lines.append(f"Worst: {', '.join(reversed(listed[-_LISTED // 2 :]))}.")
    widest = max(high - low for low, high in (opening["interval"] for opening in openings))
    return [*lines, f"Each score is uncertain by up to ±{widest / 2:.2f} (95%; a repeated game counts once)."]


def _board_lines(board: NestedDict) -> list[str]:
    """Six-sided cells shift each row by half a cell."""
    shift = 3 if board["cell_shape"] == "hexagon" else 0
    margin = max(map(len, board["rows"]))
    lines = [" " * (2 + margin) + "".join(f"{name:^6}" for name in board["columns"])]
    for n, (name, scores) in enumerate(zip(board["rows"], board["scores"], strict=True)):
        cells = "".join(f"{'.' if score is None else f'{score:.2f}':^6}" for score in scores)
        lines.append(f"{' ' * shift * n} {name:>{margin}} {cells}")
    return [line.rstrip() for line in lines]
