"""Atari's games, against ale-py's own environments. They need the `atari` extra."""

import gymnasium
import numpy as np
import pytest

from dqn_games.environments.copies import Factory

pytestmark = pytest.mark.slow


def episode(reset, step, seed, actions):
    record = [reset(seed)[0].tobytes()]
    for action in np.random.default_rng(seed).integers(actions, size=300):
        frame, reward, terminated, _, _ = step(action)
        record.append((frame.tobytes(), reward, terminated))
        if terminated:
            break
    return record


@pytest.mark.parametrize("name", ["ALE/Pong-v5", "ALE/Breakout-v5", "ALE/Seaquest-v5", "ALE/Berzerk-v5"])
def test_a_seed_gives_the_episode_of_the_registered_environment(name):
    factory = Factory(name)
    ours, theirs = factory.make(), gymnasium.make(name)
    actions = theirs.action_space.n
    for seed in (0, 2**31 - 1, 7, 0):
        expected = episode(lambda seed: theirs.reset(seed=seed), theirs.step, seed, actions)
        assert factory.run(lambda seed=seed: episode(ours.reset, ours.step, seed, actions)) == expected


def test_a_reset_does_not_load_the_rom_again(monkeypatch):
    env = Factory("ALE/Breakout-v5").make().env
    loads = []
    monkeypatch.setattr(env.unwrapped, "load_game", lambda: loads.append(1))
    env.reset(seed=3)
    assert not loads
