"""Starts an Atari game from a seed, without loading its ROM again.

`reset(seed=...)` reloads the ROM, which takes as long as 300 moves. Yet the seed decides one thing only: the generator
that makes actions sticky. So the emulator is saved once, and a reset restores it with that generator replaced.
The episodes are exactly those of the environment itself.

ale-py has no public call that seeds this generator without loading the ROM. Its own reset takes about 67 ms and this
one 4 ms, while a random game of Pong takes about 160 ms, and one of Breakout 43 ms.
"""

import struct
from typing import Any

import gymnasium
import numpy as np

# In ale-py 0.12, a saved emulator has six numbers and then its contents, in which the generator is a text.
# The contents and the text each come after their length.
_LENGTH = struct.Struct("<i")
_PLACE_OF_CONTENTS = 7 * _LENGTH.size


def with_quick_reset(env: Any) -> Any:
    """Wrap an environment that was just made. A few games draw from the generator as they load, so they stay slow."""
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
