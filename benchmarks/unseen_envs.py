"""Five small Gymnasium environments with the habits of beginners, to test the default settings.

They were written without a look at the presets, and no preset was tuned on them. Their faults are
on purpose: global random numbers, loose bounds, odd sizes of reward, and state that is returned
without a copy. Do not mend them.

Each has a policy of a few rules to compare with. `python benchmarks/unseen_envs.py` prints the mean
return of random moves and of that policy over 1,000 episodes, with seed 0.
"""

import random
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

Reset = tuple[Any, dict[str, Any]]
Step = tuple[Any, float, bool, bool, dict[str, Any]]


class Warehouse(gym.Env[Any, Any]):
    """A robot fetches a box on a 6 by 6 grid with shelves, and brings it to the door.

    The observation is the grid itself, with a code in each cell, and it is changed in place.

    Random moves get -83.42, and the rules get 242.43.
    """

    MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))
    SHELVES = ((1, 1), (1, 2), (3, 3), (3, 4), (4, 1))
    DOOR = (5, 5)

    def __init__(self) -> None:
        self.action_space = spaces.Discrete(4)
        self.observation_space = spaces.Box(0, 255, shape=(6, 6), dtype=np.int32)
        self.grid = np.zeros((6, 6), dtype=int)

    def reset(self, seed: int | None = None, options: Any = None) -> Reset:
        cells = [(row, column) for row in range(6) for column in range(6)]
        free = [cell for cell in cells if cell not in self.SHELVES and cell != self.DOOR]
        self.robot, self.box = random.sample(free, 2)
        self.carrying = False
        self.steps = 0
        self.draw()
        return self.grid, {}

    def draw(self) -> None:
        self.grid[:] = 0
        for shelf in self.SHELVES:
            self.grid[shelf] = 1
        self.grid[self.DOOR] = 2
        if not self.carrying:
            self.grid[self.box] = 3
        self.grid[self.robot] = 5 if self.carrying else 4

    def is_free(self, cell: tuple[int, int]) -> bool:
        return 0 <= cell[0] < 6 and 0 <= cell[1] < 6 and cell not in self.SHELVES

    def step(self, action: Any) -> Step:
        self.steps += 1
        reward = -1
        done = False
        down, right = self.MOVES[action]
        cell = (self.robot[0] + down, self.robot[1] + right)
        if self.is_free(cell):
            self.robot = cell
        else:
            reward = -5
        if self.robot == self.box and not self.carrying:
            self.carrying = True
            reward = 50
        if self.robot == self.DOOR and self.carrying:
            reward = 200
            done = True
        if self.steps >= 60:
            done = True
        self.draw()
        return self.grid, reward, done, False, {}


def warehouse_policy(env: Warehouse) -> int:
    """Take a shortest way to the box, and then to the door."""
    goal = env.DOOR if env.carrying else env.box
    queue = [goal]
    for cell in queue:
        for action, (down, right) in enumerate(env.MOVES):
            before = (cell[0] - down, cell[1] - right)
            if before == env.robot:
                return action
            if env.is_free(before) and before not in queue:
                queue.append(before)
    return 0


class Bakery(gym.Env[Any, Any]):
    """A baker chooses each morning, for four weeks, to bake 0, 50, ... or 350 loaves.

    The reward is the day's profit in cents. More people come at the weekend and fewer in the rain.
    Half of the bread that is left can be sold on the next day.

    Random moves get -67,778, and the rules get 321,712.
    """

    CUSTOMERS = (100, 90, 100, 120, 180, 300, 240)

    def __init__(self) -> None:
        self.action_space = spaces.Discrete(8)
        self.observation_space = spaces.Box(-np.inf, np.inf, shape=(5,))

    def reset(self, seed: int | None = None, options: Any = None) -> Reset:
        super().reset(seed=seed)
        self.day = 0
        self.money = 500000
        self.bread = 0
        self.rain = np.random.rand() < 0.3
        return self.observe(), {}

    def observe(self) -> Any:
        return np.array([self.day, self.day % 7, self.money, self.bread, self.rain])

    def expected_customers(self) -> float:
        return self.CUSTOMERS[self.day % 7] * (0.6 if self.rain else 1.0)

    def step(self, action: Any) -> Step:
        baked = action * 50
        customers = np.random.poisson(self.expected_customers())
        sold = min(self.bread + baked, customers)
        profit = sold * 350 - baked * 200 - 8000
        self.money += profit
        self.bread = (self.bread + baked - sold) // 2
        self.day += 1
        self.rain = np.random.rand() < 0.3
        return self.observe(), profit, self.day == 28, False, {"money": self.money}


def bakery_policy(env: Bakery) -> int:
    """Bake what the expected customers will need, less the bread that is left."""
    needed = env.expected_customers() - env.bread
    return min(7, max(0, round(needed / 50)))


class ThreeRolls(gym.Env[Any, Any]):
    """Roll three dice, and roll any of them again up to twice. The bits of the action say which.

    The score comes at the end: the sum of the dice, with 30 more for three of a kind.
    The observation is a Python list, and it is changed in place.

    Random moves get 11.27, and the rules get 18.57.
    """

    def __init__(self) -> None:
        self.action_space = spaces.Discrete(8)
        self.observation_space = spaces.MultiDiscrete([7, 7, 7, 3])

    def reset(self, seed: int | None = None, options: Any = None) -> Reset:
        self.state = [random.randint(1, 6), random.randint(1, 6), random.randint(1, 6), 2]
        return self.state, {}

    def step(self, action: Any) -> Step:
        for die in range(3):
            if action >> die & 1:
                self.state[die] = random.randint(1, 6)
        self.state[3] -= 1
        if action != 0 and self.state[3] > 0:
            return self.state, 0, False, False, {}
        score = sum(self.state[:3])
        if self.state[0] == self.state[1] == self.state[2]:
            score += 30
        return self.state, score, True, False, {}


def three_rolls_policy(env: ThreeRolls) -> int:
    """Keep equal dice. If all differ, keep the highest. Roll the others again."""
    dice = env.state[:3]
    keep = max(dice, key=lambda face: (dice.count(face), face))
    return sum(2**die for die in range(3) if dice[die] != keep)


class Flappy(gym.Env[Any, Any]):
    """A bird flies through pipes on a screen of 400 by 600 pixels, for at most 1,000 frames.

    The observation is in pixels. A frame gives 0.1, a pipe gives 10, and a crash costs 1,000.

    Random moves get -996.6, and the rules get 238.6.
    """

    def __init__(self) -> None:
        self.action_space = spaces.Discrete(2)
        self.observation_space = spaces.Box(-1000, 1000, shape=(5,), dtype=np.float32)

    def reset(self, seed: int | None = None, options: Any = None) -> Reset:
        self.y = 300
        self.speed = 0
        self.frames = 0
        self.new_pipe()
        return self.observe(), {}

    def new_pipe(self) -> None:
        self.pipe_x = 400
        self.gap_top = random.randint(100, 350)

    def observe(self) -> Any:
        values = [self.y, self.speed, self.pipe_x, self.gap_top, self.gap_top + 150]
        return np.array(values, dtype=np.float32)

    def step(self, action: Any) -> Step:
        self.frames += 1
        self.speed = -10 if action == 1 else self.speed + 1
        self.y += self.speed
        self.pipe_x -= 6
        reward = 0.1
        if self.pipe_x < 0:
            self.new_pipe()
            reward = 10
        at_pipe = self.pipe_x < 70
        in_gap = self.gap_top < self.y < self.gap_top + 150
        if self.y < 0 or self.y > 600 or (at_pipe and not in_gap):
            return self.observe(), -1000, True, False, {}
        return self.observe(), reward, False, self.frames >= 1000, {}


def flappy_policy(env: Flappy) -> int:
    """Flap when the bird is about to sink to the bottom of the gap."""
    return int(env.y + env.speed > env.gap_top + 125)


class Greenhouse(gym.Env[Any, Any]):
    """Keep a plant warm and watered: wait, heat, open the window or water. The game never ends.

    The observation is a dictionary, and it is changed in place. The plant grows by at most
    0.02 in an hour, which is the reward, and heat and water cost a little.

    In 1,000 steps, random moves get -0.83, and the rules get 18.46.
    """

    def __init__(self) -> None:
        self.action_space = spaces.Discrete(4)
        self.observation_space = spaces.Dict(
            {
                "temperature": spaces.Box(-100, 100, shape=(1,)),
                "water": spaces.Box(0, 10000, shape=(1,)),
                "hour": spaces.Discrete(24),
            }
        )

    def reset(self, seed: int | None = None, options: Any = None) -> Reset:
        self.state: dict[str, Any] = {
            "temperature": np.array([np.random.uniform(10, 30)]),
            "water": np.array([500.0]),
            "hour": 0,
        }
        return self.state, {}

    def step(self, action: Any) -> Step:
        state = self.state
        outside = 18 - 12 * np.cos(state["hour"] / 24 * 2 * np.pi)
        state["temperature"] += 0.2 * (outside - state["temperature"]) + np.random.normal(0, 0.5)
        state["water"] *= 0.95
        reward = 0.0
        if action == 1:
            state["temperature"] += 4
            reward -= 0.004
        elif action == 2:
            state["temperature"] -= 3
        elif action == 3:
            state["water"] += 250
            reward -= 0.002
        state["hour"] = (state["hour"] + 1) % 24
        if 19 <= state["temperature"][0] <= 26 and 300 <= state["water"][0] <= 800:
            reward += 0.02
        return state, reward, False, False, {}


def greenhouse_policy(env: Greenhouse) -> int:
    """Water a dry plant. Otherwise heat or air when the next hour would be too cold or too hot."""
    outside = 18 - 12 * np.cos(env.state["hour"] / 24 * 2 * np.pi)
    coming = 0.8 * env.state["temperature"][0] + 0.2 * outside
    if env.state["water"][0] < 320:
        return 3
    if coming < 20.5:
        return 1
    if coming > 25:
        return 2
    return 0


def random_policy(env: Any) -> int:
    """Choose any action."""
    return random.randrange(env.action_space.n)


POLICIES: dict[type, Callable[[Any], int]] = {
    Warehouse: warehouse_policy,
    Bakery: bakery_policy,
    ThreeRolls: three_rolls_policy,
    Flappy: flappy_policy,
    Greenhouse: greenhouse_policy,
}
EPISODES = 1000
MOST_STEPS = 1000  # Greenhouse never ends, so its episodes are cut here.


def mean_return(env: Any, policy: Callable[[Any], int]) -> float:
    """Play the episodes from seed 0 and give their mean return."""
    random.seed(0)
    np.random.seed(0)
    total = 0.0
    for _ in range(EPISODES):
        env.reset()
        for _ in range(MOST_STEPS):
            _, reward, terminated, truncated, _ = env.step(policy(env))
            total += reward
            if terminated or truncated:
                break
    return total / EPISODES


def main() -> None:
    """Print what random moves and the rules get in each environment."""
    print(f"{'environment':<12}{'random':>12}{'rules':>12}")
    for make, policy in POLICIES.items():
        by_chance = mean_return(make(), random_policy)
        by_rules = mean_return(make(), policy)
        print(f"{make.__name__:<12}{by_chance:>12.2f}{by_rules:>12.2f}")


if __name__ == "__main__":
    main()
