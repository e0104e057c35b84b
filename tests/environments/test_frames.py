"""Learning from a game's frames."""

import os
import sys
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pygame
import pytest
from PIL import Image
from pygame._sdl2.audio import get_audio_device_names

import dqn_games
from dqn_games.environments import offscreen
from dqn_games.evaluation.symptoms import alike_frames_notice
from dqn_games.games.encoders import encoder_of
from dqn_games.games.record import Record
from dqn_games.games.vision import CONTRAST, RAW_CONTRAST, motion_planes, reduce
from dqn_games.learners.replay import FrameReplay
from dqn_games.play.saved_game import SavedGame, save_record
from dqn_games.play.session import YOU, PlaySession, Side
from dqn_games.play.views import view_of
from dqn_games.play.views.video import saliency
from dqn_games.play.window import Window
from dqn_games.runs import build
from dqn_games.runs.config import for_game, from_preset
from dqn_games.runs.games import load_game
from dqn_games.support.errors import InputError
from tests.environments import trap_envs, video_games
from tests.support import ROOT, bits, stopped_at

TINY = {
    "steps": 240,
    "parallel_games": 8,
    "learner.learning_starts": 40,
    "learner.batch_size": 8,
    "learner.moves_per_update": 8,
    "learner.buffer_size": 100,
    "network.convolutions": [{"filters": 8, "size": 6, "stride": 6, "pool": 1}],
    "network.dense": [],
    "network.dueling": False,
}


def named(name):
    return f"gym:{video_games.__file__}:{name}"


def made(name, **settings):
    game = load_game(named(name) if name.isidentifier() else name)
    config = for_game(game, None, {key.replace("__", "."): value for key, value in settings.items()})
    return build.make_game(config, game), config


def first_moves(game, moves=3):
    states = [game.start(2, np.random.default_rng(0))]
    for _ in range(moves):
        states.append(game.step(states[-1], np.array([0, 1]), None))
    return states


def own_frames(moves):
    """What the first game of `first_moves` draws, when Gymnasium's interface alone plays it."""
    env, seed = video_games.Side(), int(np.random.default_rng(0).integers(2**31, size=2)[0])
    return [env.reset(seed=seed)[0], *(env.step(0)[0] for _ in range(moves))]


def small(frame):
    return cv2.resize(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), (60, 60), interpolation=cv2.INTER_AREA)


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    return dqn_games.train(named("Side"), run=tmp_path_factory.mktemp("frames") / "run", settings=TINY)


@pytest.mark.parametrize(
    ("name", "preset"), [("Side", "pixels"), ("Gray", "pixels"), ("Small", "grid"), ("Numbers", "dqn")]
)
def test_only_a_large_picture_changes_the_default_preset(name, preset):
    assert made(name)[1].preset == preset


@pytest.mark.parametrize(
    "name",
    ["Side", "Numbers", "Floats", "LargeFloats", "Negative", "Gray", "Alpha", "ChannelsFirst", "Sideways", "Growing"],
)
def test_every_kind_of_frame_gives_the_same_stack(name):
    a, b, c = map(small, own_frames(2))
    board = first_moves(made(name, preset="pixels")[0], 2)[-1].board[0]
    assert board.dtype == np.uint8
    assert np.abs(board[:4].astype(int) - [a, a, b, c]).max() <= 1
    red, _, blue = cv2.resize(own_frames(2)[-1], (60, 60), interpolation=cv2.INTER_AREA).transpose(2, 0, 1)
    colours = [0.713 * (red - c.astype(int)), 0.564 * (blue - c.astype(int))]  # Cr and Cb, by ITU-R BT.601
    assert board[4:] - 128.0 == pytest.approx(np.multiply(colours, name != "Gray"), abs=2)


def test_the_scale_comes_from_the_declared_space():
    """OpenCV's resize makes white a little more than 1. Flags in bytes run to 1 too."""
    for name in ("JustOverOne", "Flags"):
        board = first_moves(made(name)[0])[-1].board
        assert (board[:, :4].min(), board[:, :4].max()) == (0, 255)


def test_a_colour_that_fills_the_screen_is_seen():
    game, _ = made("Side")
    screens = np.broadcast_to(np.uint8([[255, 0, 0], [0, 130, 0]])[:, None, None, None], (2, 1, 64, 80, 3))
    red, green = encoder_of(game, "pixels_motion").encode(game.parse(screens).board)
    assert np.abs(red - green).max() > 0.07


@pytest.mark.slow
@pytest.mark.parametrize(("name", "least"), [("SameGray", 5), ("Gamble", 130), ("FloatFrames", 5)])
def test_pixels_learn_what_gray_frames_and_clipped_rewards_would_hide(name, least):
    game = f"gym:{trap_envs.__file__}:{name}"
    agent = dqn_games.train(game, run="run", settings={"steps": 16_000})
    assert dqn_games.evaluate(agent, game, games=400)["mean"] >= least


def test_a_saved_game_of_gray_frames_opens_for_an_agent_that_sees_colour():
    old, _ = made("Side", game__colour=False, game__raw_frames=True)
    record = Record.new(old, 3)
    record.play(old, 1)
    save_record(Path("old.txt"), old, record, [YOU])
    text = Path("old.txt").read_text()
    Path("old.txt").write_text(text.replace(', "colour": false, "raw_frames": true', ""))
    assert "colour" not in Path("old.txt").read_text()
    opened = SavedGame.read(Path("old.txt")).record(made("Side")[0])
    assert opened.actions == [1] and opened.states[-1].board.shape == (1, 6, 60, 60)


def test_returns_go_on_while_the_moves_are_still_random(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")  # Gymnasium needs some driver to draw with
    game, config = made("gym:CartPole-v1", preset="pixels", parallel_games=4, learner__trace_decay=1)
    play = build.make_self_play(config, game)
    for _ in range(16):
        play.round()
    replay = play.learners[0].replay
    discounts = replay.at(np.arange(len(replay)))["discount"]
    assert discounts.any()
    assert discounts[discounts > 0] == pytest.approx(config.learner.gamma**config.learner.n_step)


@pytest.mark.parametrize(("height", "width"), [(240, 240), (480, 640), (601, 803), (1080, 1920), (250, 3000)])
def test_a_ball_in_a_large_frame_keeps_its_place_and_its_brightness(height, width):
    rng = np.random.default_rng(0)
    for top, left in [(0, 0), (height - 24, width - 24), *rng.integers(min(height, width) - 24, size=(5, 2))]:
        frame = np.zeros((height, width), np.uint8)
        frame[top : top + 24, left : left + 24] = 255
        reduced = reduce(frame[..., None], 60, "area")
        row, column = np.average(np.argwhere(reduced), axis=0, weights=reduced[reduced > 0]) + 0.5
        assert (row, column) == pytest.approx(((top + 12) * 60 / height, (left + 12) * 60 / width), abs=0.4)
        assert reduced.mean() == pytest.approx(frame.mean(), rel=0.1)


@pytest.mark.parametrize(
    ("name", "flags", "cause"),
    [
        ("Unbounded", [], "Box(0, 1, (64, 80, 3)) or Box(0, 255, (64, 80, 3))"),
        ("Divided", [], "stay within 1. Declare observation_space = Box(0, 1, (64, 80, 3))"),
        ("Undivided", [], "run from 40 to 250, but black is 0 and white is 1"),
        ("Undrawn", ["--preset=pixels"], "render_modes"),
        ("Forgetful", ["--preset=pixels"], "render gave None"),
        ("AsSurface", [], "cannot be used: a frame must be an array, not a Surface: return pygame.surfarray"),
        ("Seedless", [], "def reset(self, seed=None, options=None)"),
        ("Side", ["--preset=dqn"], "--preset pixels"),
        ("Numbers", ["--set=game.frame_size=84"], "--preset pixels"),
    ],
)
def test_frames_that_cannot_be_used_get_one_line(cli, name, flags, cause):
    cli("dqn-train", "--game", named(name), *flags).refused(cause)
    assert not Path("checkpoints").exists()


def test_the_size_the_stack_and_holding_are_settings():
    game, _ = made("Side", game__frames=2, game__frame_size=20, game__colour=False, game__hold=4)
    states, frames = first_moves(game), own_frames(10)
    newest = cv2.resize(cv2.cvtColor(frames[8], cv2.COLOR_RGB2GRAY), (20, 20), interpolation=cv2.INTER_AREA)
    assert states[2].board.shape == (2, 2, 20, 20) and (states[2].board[0, 1] == newest).all()
    assert [state.done[0] for state in states] == [False, False, False, True]
    on_the_left = [(frame[:, :36, 0] == 250).any() for frame in frames]
    assert [state.rewards[0, 0] for state in states[1:]] == [sum(on_the_left[n : min(n + 4, 10)]) for n in (0, 4, 8)]
    paid = replace(states[0], rewards=np.float32([[5], [-0.5]]))
    assert game.shapings()["clipped"](states[0], paid).tolist() == [[1], [-0.5]]


def test_the_network_sees_changes_and_the_newest_frame():
    stacks = np.random.default_rng(0).integers(256, size=(3, 3, 5, 5), dtype=np.uint8)
    newest = stacks[:, 2:] - stacks[:, 2:].mean(axis=(2, 3), keepdims=True)
    expected = np.concatenate([np.diff(stacks.astype(float), axis=1), newest], axis=1) / 64
    assert motion_planes(stacks, 3, RAW_CONTRAST) == pytest.approx(expected.transpose(0, 2, 3, 1), abs=1e-5)
    assert motion_planes(stacks, 3, CONTRAST)[..., :2] == pytest.approx(2 * expected[:, :2].transpose(0, 2, 3, 1))
    assert motion_planes(stacks[:0], 3, CONTRAST).shape == (0, 5, 5, 3)


def test_the_replay_holds_each_frame_once_and_gives_back_what_it_was_given():
    frames = np.random.default_rng(0).integers(256, size=(40, 8, 8), dtype=np.uint8)
    replay, resumed = FrameReplay(20), FrameReplay(20)
    for each in (replay, resumed):
        each.share_frames((4, 8, 8), recent=10)
    for n in range(33):
        replay.extend({"board": frames[None, n : n + 4], "next_board": frames[None, n + 3 : n + 7]})
    resumed.set_state(replay.get_state())
    for each in (replay, resumed):
        oldest = each.at(np.array([0]))
        assert (oldest["board"] == frames[13:17]).all() and (oldest["next_board"] == frames[16:20]).all()
        assert len({id(frame) for field in each._fields.values() for frame in field.flat}) == 39 - 13


def test_act_takes_the_frames_as_they_were_drawn(agent):
    frames, states = own_frames(5), first_moves(agent.game, 5)
    for count in (1, 2, 6):  # fewer than the stack, and more
        assert (agent.q_values(np.array([frames[:count]])) == agent.values(states[count - 1][:1])).all()
    assert agent.act([frames]).tolist() == agent.best(states[5][:1]).tolist()
    assert agent.q_values(np.zeros((0, 4, 64, 80, 3), np.uint8)).shape == (0, 2)
    with pytest.raises(ValueError, match=r"\[N, F, height, width, 3\]"):
        agent.act(np.array(frames))


@pytest.mark.slow
def test_a_resumed_run_and_one_on_a_single_thread_have_the_same_bits(agent):
    with stopped_at(136):
        dqn_games.train(named("Side"), run="run", settings={**TINY, "threads": 1})
    dqn_games.train(named("Side"), resume="run")
    assert bits("run") == bits(agent.name)
    assert bits("run")["agents"]["0"]["progress"]["updates"] > 10


@pytest.mark.slow
def test_a_run_with_a_prioritised_replay_of_frames_resumes_exactly():
    settings = {**TINY, "learner.priority": 0.7}
    dqn_games.train(named("Side"), run="whole", settings=settings)
    with stopped_at(136):
        dqn_games.train(named("Side"), run="parts", settings=settings)
    dqn_games.train(named("Side"), resume="parts")
    assert bits("parts") == bits("whole")


def test_a_game_with_a_window_and_a_clock_opens_none_and_each_copy_has_its_own_screen():
    real = pygame.display.set_mode, pygame.time.Clock
    game, _ = made("Windowed")
    together = first_moves(game)[-1].board[0]
    alone = game.start(1, np.random.default_rng(0))
    for _ in range(3):
        alone = game.step(alone, np.array([0]), None)
    assert (alone.board[0] == together).all() and together[3].sum() > together[0].sum()
    assert pygame.display.get_driver() == "dummy" and real == (pygame.display.set_mode, pygame.time.Clock)
    pygame.display.quit()


@pytest.mark.parametrize("name", ["Noisy", "NoisyByMixer"])
def test_a_game_with_sounds_needs_no_sound_card_and_is_silent(name, monkeypatch):
    monkeypatch.delenv("SDL_AUDIODRIVER", raising=False)
    pygame.mixer.quit()
    made(name)
    assert list(get_audio_device_names()) == ["System audio output device"]  # SDL's name for its imaginary one
    assert "SDL_AUDIODRIVER" not in os.environ
    pygame.mixer.quit()
    pygame.display.quit()


@pytest.mark.parametrize("call", ["get()", "wait()", "wait(timeout=100)"])
def test_a_loop_that_waits_for_an_event_is_stopped(call):
    Path("game.py").write_text(f"import pygame\nwhile True:\n    pygame.event.{call}\n")
    with pytest.raises(InputError, match=r"game\.py, line 3: .*waits for an event"):
        load_game("gym:game.py:Game")
    with pytest.raises(InputError, match=r"video_games\.py, line .*waits for an event"):
        made("Waiting")


@pytest.mark.parametrize(("hold", "expected"), [(1, [0, 0, 10, 0, 0, 1, 0]), (2, [0, 10, 1, 0])])
def test_each_copy_has_its_own_timers_and_events_in_every_episode(hold, expected):
    game, _ = made("Timed", game__hold=hold)
    for _ in range(2):
        states = first_moves(game, len(expected))[1:]
        assert [state.rewards[:, 0].tolist() for state in states] == [[reward, reward] for reward in expected]
    pygame.display.quit()


def test_a_game_may_read_the_events_at_every_move(monkeypatch):
    monkeypatch.setattr(offscreen, "_MOST_EVENT_READS", 2)
    assert not first_moves(made("Windowed")[0], 5)[-1].done.any()
    pygame.display.quit()


def test_a_game_that_reads_the_keyboard_finds_no_key_down_and_is_told_once(capsys):
    offscreen._say_that_no_key_is_down.cache_clear()
    with_keys, plain = first_moves(made("ReadsKeys")[0]), first_moves(made("Side")[0])
    assert [state.rewards[0, 0] for state in with_keys] == [state.rewards[0, 0] for state in plain]  # of action 0
    assert capsys.readouterr().err.count("no key is ever down") == 1


def test_frames_that_all_look_alike_are_pointed_out():
    assert "all look alike" in alike_frames_notice(*reversed(made("Camouflaged", game__colour=False)))
    assert alike_frames_notice(*reversed(made("Camouflaged"))) is None
    assert alike_frames_notice(*reversed(made("Side"))) is None


@pytest.mark.parametrize(
    "name", ["Numbers", f"{ROOT}/examples/tic_tac_toe.py:TicTacToe", f"{ROOT}/examples/hex.py:Hex"]
)
def test_transfer_is_the_recipe_unchanged(name):
    game, config = made(name, preset="transfer")
    recipe = from_preset("connect4", "classic")
    assert (config.network, config.learner, config.steps) == (recipe.network, recipe.learner, recipe.steps)
    encoder, states = encoder_of(game, "pixels"), first_moves(game, 1)
    inputs = [encoder.encode(encoder.observe(state)) for state in states]
    assert inputs[1].shape == (2, 60, 60, 1) and inputs[1].dtype == np.uint8
    assert (inputs[0] != inputs[1]).any() and (inputs[1][0] != inputs[1][1]).any()


def test_transfer_trains_a_board_game_and_resumes():
    game = f"{ROOT}/examples/tic_tac_toe.py:TicTacToe"
    settings = {**TINY, "steps": 96, "eval.every": 0}
    dqn_games.train(game, "transfer", "run", settings)
    agent = dqn_games.train(game, resume="run", settings={"steps": 128})
    assert agent.trained and agent.q_values(np.zeros((1, 3, 3), int)).shape == (1, 9)


def test_saliency_is_highest_where_the_value_comes_from():
    state = first_moves(made("Side")[0], 0)[0][:1]
    board = np.zeros_like(state.board)
    board[0, :, 14:16, 44:46] = board[0, :, 50:52, 8:10] = 255
    looks_at_one_spot = SimpleNamespace(values=lambda state: state.board[:, -1, 14:16, 44].astype(float))
    looks = saliency(looks_at_one_spot, replace(state, board=board))
    assert looks[2, 7] == 1 and looks[8, 1] < 1e-6


def test_a_recording_has_every_move_at_the_games_own_speed(cli, agent):
    flags = ["--game", named("Side"), "--agent", agent.name, "--display", "none", "--seed", 0]
    assert cli("dqn-play", *flags, "--record", "a.gif", "--saliency").code == 0
    with Image.open("a.gif") as gif:
        assert (gif.n_frames, gif.info["duration"]) == (11, 100)
    cli("dqn-play", *flags, "--opponent", "human").refused("needs a window")
    cli("dqn-play", "--agent", "pretrained", "--display", "none", "--saliency").refused("--saliency")


@pytest.mark.parametrize(
    ("name", "keys", "action"),
    [
        ("Side", [], 0),
        ("Side", [pygame.K_RIGHT], 1),
        ("Keyed", [pygame.K_LEFT], 1),
        ("Keyed", [pygame.K_a, pygame.K_SPACE], 3),
        ("Keyed", [pygame.K_2], 2),
    ],
)
def test_held_keys_are_an_action(name, keys, action):
    game, _ = made(name)
    assert view_of(game).held_action(set(keys), first_moves(game, 0)[0]) == action


def test_a_persons_game_waits_for_a_key_and_then_goes_on_by_itself(monkeypatch):
    game, _ = made("Side")
    session, now = PlaySession(game, [Side(YOU), Side(YOU)], 0), [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    window = Window(session, view_of(game), None)

    def wait(seconds):
        for _ in range(round(100 * seconds)):
            now[0] += 0.01
            window._advance()

    wait(1)
    assert session.record.actions == []
    window._handle(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_RIGHT, mod=0, unicode=""))
    wait(0.25)
    window._handle(pygame.event.Event(pygame.KEYUP, key=pygame.K_RIGHT))
    wait(0.2)
    assert session.record.actions == [1, 1, 1, 0, 0]


def test_atari_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ale_py", None)
    with pytest.raises(InputError, match="'atari' extra"):
        load_game("gym:ALE/Pong-v5")


@pytest.mark.slow
def test_a_tiny_game_is_learned_from_its_pixels():
    schedule = {"learner.schedule_steps": 12_000, "learner.epsilon_updates": 150, "learner.target_every": 20}
    settings = {"steps": 12_000, "learner.learning_starts": 1000, "learner.gamma": 0.5, **schedule}
    agent = dqn_games.train(named("Side"), run="run", settings=settings)
    assert dqn_games.evaluate(agent, games=30)["mean"] > 9.5  # random moves get 5


def test_a_saved_game_keeps_how_it_was_seen_and_held(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")  # Gymnasium needs some driver to draw with
    game, _ = made("gym:CartPole-v1", preset="pixels", game__hold=2, game__frames=2)
    record = Record.new(game, 5)
    record.play(game, 1)
    save_record(Path("game.txt"), game, record, ["A"])
    saved = SavedGame.read(Path("game.txt"))
    assert (saved.record(saved.game(), 0).states[-1].board == record.states[-1].board).all()
    with pytest.raises(InputError, match="held for 2 steps"):
        saved.record(made("gym:CartPole-v1", preset="pixels", game__frames=2)[0], 0)


@pytest.mark.parametrize("area", [(0, 0, 13, 7), (2, 1, 5, 3), (4, 0, 1, 7), (0, 3, 13, 1), (0, 0, 0, 0)])
@pytest.mark.parametrize(
    "kind", [(0, 32), (pygame.SRCALPHA, 32), (0, 32, (0xFF, 0xFF00, 0xFF0000, 0)), (0, 24), (0, 16), (0, 8)]
)
def test_a_game_reads_the_pixels_that_pygame_gives(kind, area):
    whole = pygame.Surface((13, 7), *kind)
    colours = np.random.default_rng(0).integers(256, size=(13, 7, 4))
    for place in np.ndindex(13, 7):
        whole.set_at(place, colours[place].tolist())
    surface = whole.subsurface(area)
    expected = pygame.surfarray.array3d(surface)
    with offscreen.offscreen():
        pixels = pygame.surfarray.array3d(surface)
    assert not surface.get_locked()
    whole.fill("black")
    np.testing.assert_array_equal(pixels, expected, strict=True)
