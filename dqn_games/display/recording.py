"""`--record`: the games as a GIF, drawn off screen once play is over."""

import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pygame
from PIL import Image

from dqn_games.display.boards import Marks
from dqn_games.display.scene import Scene, draw_scene, scene_of
from dqn_games.display.sitting import Sitting
from dqn_games.errors import notice
from dqn_games.files import replace_file

MAX_MOMENTS = 400
_SIZE = (720, 480)
_ANIMATED_UP_TO = 130  # moments; a longer recording shows each as a still
_FALL = (0.35, 0.65, 0.87)


class Recording:
    """Whenever it holds MAX_MOMENTS it drops every other one, so a long game becomes a time-lapse."""

    def __init__(self, sitting: Sitting) -> None:
        self._sitting, self._scenes = sitting, list[Scene]()
        self._seen, self._stride = 0, 1
        sitting.on_change = self._add
        self._add(sitting)

    def save(self, path: Path) -> None:
        if self._scenes[-1].moment is not self._sitting.history[-1]:
            self._scenes.append(scene_of(self._sitting, self._sitting.history[-1]))
        first, *others = self._frames()
        gif = io.BytesIO()
        durations = [frame.info["duration"] for frame in (first, *others)]
        first.save(gif, "GIF", save_all=True, append_images=others, duration=durations, loop=0, optimize=True)
        replace_file(path, gif.getvalue())
        notice(f"Recorded {path}" + (f", one move in {self._stride}." if self._stride > 1 else "."))

    def _add(self, sitting: Sitting) -> None:
        if self._seen % self._stride == 0:
            self._scenes.append(scene_of(sitting, sitting.history[-1]))
        self._seen += 1
        if len(self._scenes) >= MAX_MOMENTS:
            self._scenes, self._stride = self._scenes[::2], self._stride * 2

    def _frames(self) -> Iterator[Image.Image]:
        animated = len(self._scenes) <= _ANIMATED_UP_TO
        # One palette for all frames lets the GIF store only what changes.
        samples = [self._image(scene) for scene in (*self._scenes[:: 1 + len(self._scenes) // 8], self._scenes[-1])]
        sheet = Image.new("RGB", (_SIZE[0], _SIZE[1] * len(samples)))
        for n, sample in enumerate(samples):
            sheet.paste(sample, (0, n * _SIZE[1]))
        palette = sheet.quantize(255)
        for scene in self._scenes:
            rest = 2500 if scene.moment.state.done[0] else 450 if animated else 100
            steps = [(progress, 50) for progress in _FALL if animated and scene.moment.before]
            for progress, milliseconds in (*steps, (1.0, rest)):
                image = self._image(replace(scene, marks=Marks(progress)))
                frame = image.quantize(palette=palette, dither=Image.Dither.NONE)
                frame.info["duration"] = milliseconds
                yield frame

    def _image(self, scene: Scene) -> Image.Image:
        surface = pygame.Surface(_SIZE, depth=32)
        draw_scene(surface, self._sitting.game, scene)
        return Image.frombytes("RGB", _SIZE, pygame.image.tobytes(surface, "RGB"))
