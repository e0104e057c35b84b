"""The trainer sends a script's process an order, and gets one reply. An order is a `Start`, a move or `PICTURE`.

A move is the set of pygame's keys that are held in it.
"""

from typing import NamedTuple

from dqn_games.games.vision import Reduction
from dqn_games.support.arrays import Array

PICTURE = "picture"  # asks for the screen at its full size


class Menu(NamedTuple):
    """This says how to get past the screens before a game: tap these keys in turn, until an episode can begin."""

    keys: tuple[int, ...]
    least_taps: int = 0  # for a menu in which the score can be read already


class Start(NamedTuple):
    """This order runs the script afresh, up to the first frame of an episode."""

    file: str
    text: bytes  # of the file, as it was when the work began
    score: str
    over: str
    menu: Menu
    taps_keys: bool  # whether each move presses its keys anew, since the script never asks which keys are still down
    hold: int  # the frames in a move, or 0 to go by the time
    frame_size: int
    reduction: Reduction
    seed: int = 0
    lists_variables: bool = False


class Frame(NamedTuple):
    """This is the reply to a `Start` or a move."""

    picture: Array  # uint8 [side, side, 3]
    score: float
    is_last: bool
    seconds: float  # that the move took, in the game's time
    over_problem: str  # why `over` has not been readable in any frame so far
    variables: dict[str, object]  # if they are to be listed


class Fault(NamedTuple):
    """This is the reply when the episode cannot begin or go on."""

    cause: str
    is_in_menu: bool = False  # whether other keys might have begun an episode
    is_hang: bool = False
