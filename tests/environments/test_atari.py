"""Atari's games, against ale-py's own environments. They need the `atari` extra."""

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import MaxAndSkipObservation, RecordEpisodeStatistics

from dqn_games.environments.copies import Factory
from dqn_games.runs import build
from dqn_games.runs.config import for_game
from dqn_games.runs.games import load_game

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


def pixel_game(given, **settings):
    named = load_game(given)
    return build.make_game(for_game(named, None, settings), named)


def played(game, actions):
    states = [game.start(1, np.random.default_rng(0))]
    for action in actions:
        states.append(game.step(states[-1], np.array([action]), None))
    return states


@pytest.mark.parametrize(
    ("given", "sticky"),
    [
        ("gym:ALE/Asteroids-v5", 0.25),
        ("gym:AsteroidsNoFrameskip-v4", 0),
        ("gym:ALE/AsteroidsNoFrameskip-v4", 0),
        (lambda: RecordEpisodeStatistics(gymnasium.make("ALE/Asteroids-v5")), 0.25),
        (lambda: MaxAndSkipObservation(gymnasium.make("ALE/Asteroids-v5", frameskip=1), 4), 0.25),
    ],
)
def test_a_move_is_four_frames_and_shows_the_maximum_of_the_last_two(given, sticky):
    """Asteroids draws its rocks in every other frame."""
    game, actions = pixel_game(given), np.random.default_rng(0).integers(14, size=150)
    states = played(game, actions)
    theirs = MaxAndSkipObservation(gymnasium.make("ALE/Asteroids-v5", frameskip=1, repeat_action_probability=sticky), 4)
    theirs.reset(seed=game.pack_state(states[0])["episodes"][0][0])
    screens, rewards, *_ = zip(*map(theirs.step, actions), strict=True)
    assert (game.parse([screens]).board == states[-1].board).all()
    assert [state.rewards[0, 0] for state in states[1:]] == list(rewards)
    assert game.move_limit == 10_000


def test_an_id_without_frame_skipping_plays_at_the_usual_speed():
    assert pixel_game("gym:PongNoFrameskip-v4").controls.steps_a_second == 15


def test_an_older_agent_still_sees_only_the_last_screen():
    game = pixel_game("gym:ALE/Asteroids-v5", **{"game.raw_frames": True, "game.colour": False})
    states, theirs = played(game, [0] * 20), gymnasium.make("ALE/Asteroids-v5")
    theirs.reset(seed=game.pack_state(states[0])["episodes"][0][0])
    assert (game.parse([[theirs.step(0)[0] for _ in range(20)]]).board == states[-1].board).all()


def test_a_lost_life_ends_a_return_but_not_the_game():
    named = load_game("gym:ALE/Breakout-v5")
    config = for_game(named, None, {"parallel_games": 1, "learner.n_step": 1})
    play = build.make_self_play(config, build.make_game(config, named))
    while not play.tally.totals["games"]:
        play.round()
    replay = play.learners[0].replay
    assert np.count_nonzero(replay.at(np.arange(len(replay)))["discount"] == 0) == 5
