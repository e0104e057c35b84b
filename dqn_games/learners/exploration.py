"""Refinements that help an agent to find its way: random openings, held moves, an ε that waits, and a costly end."""

import numpy as np

from dqn_games.games.game import State
from dqn_games.support.arrays import Array, NestedDict, Rng


class RandomOpenings:
    """Exploring starts: in each of N games, one seat moves at random until the game is a set number of moves old.

    The openings are numbered, through every seat and every length up to `longest`. Game n gets opening n. If there
    are more openings than games, each new game takes a later one, so that all are played.
    """

    def __init__(self, games: int, players: int, longest: int) -> None:
        self._players = players
        self._count = players * (longest + 1)
        self._numbers = np.arange(games) % self._count
        self._rotates = longest > 0 and games < self._count
        self._ages = np.zeros(games, np.int32)  # the moves made in each game

    def in_opening(self, state: State) -> Array:
        """bool [N]: the move to be made now is a random one."""
        length, seat = np.divmod(self._numbers, self._players)
        return np.asarray((state.to_move == seat) & (self._ages < length))

    def advance(self, after: State) -> None:
        over = after.over
        self._ages = np.where(over, 0, self._ages + 1)
        if self._rotates:
            self._numbers = (self._numbers + over * len(over)) % self._count

    def get_state(self) -> NestedDict:
        return {"lengths": self._ages, "openings": self._numbers, "rotates": self._rotates}

    def set_state(self, state: NestedDict) -> None:
        self._ages = state["lengths"]
        self._rotates = state["rotates"]
        self._numbers = state["openings"] % self._count


class HeldMoves:
    """εz-greedy (Dabney et al., 2021): a random move is held for n turns, with a chance in proportion to 1/n².

    Moves that are drawn afresh each turn cancel out, and never get a car up a hill.
    """

    def __init__(self, games: int, longest: int) -> None:
        self._longest = longest
        self._held = np.zeros(games, int)
        self._turns_left = np.zeros(games, int)

    def hold(self, actions: Array, at_random: Array, legal: Array, rng: Rng) -> tuple[Array, Array]:
        """Take new random `actions` [N] and where they are played [N], and give both with the held moves kept."""
        still_legal = legal[np.arange(len(actions)), self._held]
        holding = (self._turns_left > 0) & still_legal
        new_turns = np.minimum(rng.zipf(2, len(actions)), self._longest)
        self._held = np.where(holding, self._held, actions)
        self._turns_left = np.where(holding, self._turns_left, at_random * new_turns) - 1
        return self._held, at_random | holding

    def release(self, games: Array) -> None:
        """Stop holding in these games: bool [N]."""
        self._turns_left = np.where(games, 0, self._turns_left)

    def get_state(self) -> NestedDict:
        return {"held": self._held, "left": self._turns_left} if self._longest > 1 else {}

    def set_state(self, state: NestedDict) -> None:
        if self._longest > 1:
            self._held, self._turns_left = state["held"], state["left"]


class Wait:
    """Holds ε at its first value for as long as every move has paid the same and no game has ended.

    Until then the agent has seen nothing that tells one action from another, so it has no reason to stop exploring.
    """

    def __init__(self, waits: bool) -> None:
        self.updates = 0  # those made while waiting, which do not lower ε
        self._waiting = waits
        self._only_reward: float | None = None

    def advance(self, rewards: Array, done: Array, updates: int) -> None:
        if not self._waiting:
            return
        if self._only_reward is None:
            self._only_reward = float(rewards.flat[0])
        self._waiting = not done.any() and bool((rewards == self._only_reward).all())
        self.updates = updates

    def get_state(self) -> NestedDict:
        return {"wait": {"updates": self.updates, "waiting": self._waiting, "only_reward": self._only_reward}}

    def set_state(self, state: NestedDict) -> None:
        wait = state["wait"]
        self.updates, self._waiting, self._only_reward = wait["updates"], wait["waiting"], wait["only_reward"]


class EndPenalty:
    """Makes a lost game or life cost some usual rewards, so that it matters as much where points come in hundreds."""

    def __init__(self, for_a_game: float, for_a_life: float) -> None:
        self._for_a_game, self._for_a_life = for_a_game, for_a_life
        self.is_on = for_a_game > 0 or for_a_life > 0
        self._count, self._total = 0, 0.0  # of the rewards that were not zero, without their signs

    def added_to(self, rewards: Array, done: Array, lost_lives: Array) -> Array:
        """Return the `rewards` [N, players], less the penalties for `done` [N] and `lost_lives` [N].

        A game that ends by scoring is not lost, so it costs nothing.
        """
        self._count += int(np.count_nonzero(rewards))
        self._total += float(np.abs(rewards).sum())
        usual_reward = self._total / self._count if self._count else 1.0
        is_lost = done[:, None] & (rewards <= 0)
        costs = self._for_a_game * is_lost + self._for_a_life * lost_lives[:, None]
        return np.asarray(rewards - costs * usual_reward, np.float32)

    def get_state(self) -> NestedDict:
        return {"rewards_seen": [self._count, self._total]} if self.is_on else {}

    def set_state(self, state: NestedDict) -> None:
        if self.is_on:
            self._count, self._total = state["rewards_seen"]
