"""What Atari's games need beyond other environments: moves that show everything, and a quick reset."""

import struct
from typing import Any

import gymnasium
import numpy as np

FRAMES_A_SECOND = 60
FRAMES_IN_A_MOVE = 4  # ale-py's default

# In ale-py 0.12, a saved emulator has six numbers and then its contents, in which the generator is a text.
# The contents and the text each come after their length.
_LENGTH = struct.Struct("<i")
_PLACE_OF_CONTENTS = 7 * _LENGTH.size


def is_atari(env: Any) -> bool:
    return any(base.__module__.startswith("ale_py.") for base in type(env.unwrapped).__mro__)


def frames_in_a_step(env: Any) -> int:
    """Count the emulator's frames in one step.

    Return 0 if this is no Atari game, or if the user's wrappers make its moves from single frames, as
    `AtariPreprocessing` does. Such wrappers choose what is seen.
    """
    if not is_atari(env):
        return 0
    env.reset(seed=0)
    before = env.unwrapped.ale.getFrameNumber()
    env.step(env.action_space.sample())
    frames = int(env.unwrapped.ale.getFrameNumber() - before)
    return 0 if frames > 1 and env.unwrapped._frameskip == 1 else frames


class TwoScreens(gymnasium.Wrapper[Any, Any, Any, Any]):
    """A step shows the maximum of its last two screens, since many games draw some things only in every other frame.

    That must happen beneath the user's own wrappers, which may crop or resize the screen. The environment may be the
    user's own object, so its chain of wrappers is changed only while a step runs.
    """

    def __init__(self, env: Any, repeats: int) -> None:
        """A step of the emulator's environment is made `repeats` times."""
        super().__init__(env)
        self._innermost_wrapper: Any = self
        while self._innermost_wrapper.env is not env.unwrapped:
            self._innermost_wrapper = self._innermost_wrapper.env
        self._split_steps = _SplitSteps(env.unwrapped, repeats)

    def step(self, action: Any) -> Any:
        self._innermost_wrapper.env = self._split_steps
        try:
            return self.env.step(action)
        finally:
            self._innermost_wrapper.env = self._split_steps.env


class _SplitSteps(gymnasium.Wrapper[Any, Any, Any, Any]):
    """This stops before a step's last frame, to look at the screen. The episode goes just as it would without that.

    ale-py has no public way to change the frames in a step, so this sets its private attribute.
    """

    def __init__(self, atari: Any, repeats: int) -> None:
        super().__init__(atari)
        self._atari, self._repeats = atari, repeats

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, Any]:
        atari, usual = self._atari, self._atari._frameskip
        frames = usual if isinstance(usual, int) else int(atari.np_random.integers(*usual))  # old ids have a range
        try:
            atari._frameskip = self._repeats * frames - 1
            earlier_screen, earlier_reward, *_ = atari.step(action)
            atari._frameskip = 1
            screen, reward, terminated, truncated, info = atari.step(action)
        finally:
            atari._frameskip = usual
        return np.maximum(earlier_screen, screen), earlier_reward + reward, terminated, truncated, info


def with_quick_reset(env: Any) -> Any:
    """Wrap an environment that was just made, so that it starts from a seed without loading its ROM again.

    `reset(seed=...)` reloads the ROM, which takes 67 ms, or as long as 300 moves. Yet the seed decides one thing only:
    the generator that makes actions sticky. ale-py has no public call that seeds it. So the emulator is saved once, and
    a reset restores it with that generator replaced, in 4 ms. The episodes are exactly those of the environment itself.
    A few games draw from the generator as they load, so they stay slow.
    """
    ale = env.unwrapped.ale
    loaded, generator = ale.cloneState(include_rng=True), _generator_text(ale.getInt("random_seed"))
    return _QuickReset(env, loaded, generator) if generator in loaded.serialize() else env


class _QuickReset(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Any, loaded: Any, generator: bytes) -> None:
        super().__init__(env)
        self._atari, self._loaded, self._generator = env.unwrapped, loaded, generator

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        if seed is not None:
            _, emulator_seed = self._atari.seed_game(seed)
            saved = _replaced(self._loaded.serialize(), self._generator, _generator_text(emulator_seed))
            self._atari.ale.restoreState(type(self._loaded)(saved))
        return self.env.reset(options=options)


def _generator_text(seed: int) -> bytes:
    """The 624 numbers of a Mersenne Twister that was just seeded. NumPy's old generator seeds it as C++ does."""
    state: Any = np.random.RandomState(int(seed) % 2**32).get_state()
    return " ".join(map(str, state[1].tolist())).encode()


def _replaced(saved: bytes, old: bytes, new: bytes) -> bytes:
    """Return a saved emulator with a new text for its generator, and with the two lengths corrected."""
    place_of_text = saved.rindex(old)
    changed = bytearray(saved[:place_of_text] + new + saved[place_of_text + len(old) :])
    for place in (_PLACE_OF_CONTENTS, place_of_text):
        [length] = _LENGTH.unpack_from(changed, place - _LENGTH.size)
        _LENGTH.pack_into(changed, place - _LENGTH.size, length + len(new) - len(old))
    return bytes(changed)
