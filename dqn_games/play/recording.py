"""`dqn-play --record` keeps a session's scenes, and draws them as a GIF once play is over."""

import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from PIL import Image

from dqn_games.play.scene import Scene, play_scene
from dqn_games.play.screen import scene_image
from dqn_games.play.session import PlaySession
from dqn_games.play.views.view import View
from dqn_games.support.errors import notice
from dqn_games.support.files import replace_file

MAX_MOMENTS = 400
_SIZE = (720, 480)
_THUMBNAIL = (120, 80)
_ANIMATED_UP_TO = 130  # moments; a longer recording shows each as a still
_REST = 2500  # milliseconds, at the end of a game
_SHORTEST_FRAME = 20  # milliseconds; browsers slow a shorter one down
_FALL = (0.35, 0.65, 0.87)


class Recording:
    """Whenever a recording holds MAX_MOMENTS it drops every other one, so a long game becomes a time-lapse.

    A video game could not be followed in that way. Its recording has every move, and ends after MAX_MOMENTS.
    """

    def __init__(self, session: PlaySession, view: View) -> None:
        self._session, self._view, self._scenes = session, view, list[Scene]()
        self._seen, self._stride = 0, 1
        session.on_change = self._add
        self._add()

    def save(self, path: Path) -> None:
        if self._scenes[-1].moment.state is not self._session.state and not self._is_full:
            self._scenes.append(play_scene(self._view, self._session))
        first, *others = self._frames()
        gif = io.BytesIO()
        durations = [frame.info["duration"] for frame in (first, *others)]
        first.save(gif, "GIF", save_all=True, append_images=others, duration=durations, loop=0, optimize=True)
        replace_file(path, gif.getvalue())
        part = f", one move in {self._stride}" if self._stride > 1 else ""
        if self._is_full:
            part = f", the first {MAX_MOMENTS} moves"
        notice(f"Recorded {path}{part}.")

    @property
    def _is_full(self) -> bool:
        return self._view.real_time and len(self._scenes) > MAX_MOMENTS

    def _add(self) -> None:
        if self._seen % self._stride == 0 and not self._is_full:
            self._scenes.append(play_scene(self._view, self._session))
        self._seen += 1
        if len(self._scenes) >= MAX_MOMENTS and not self._view.real_time:
            self._scenes, self._stride = self._scenes[::2], self._stride * 2

    def _frames(self) -> Iterator[Image.Image]:
        palette = self._palette()
        for scene, progress, milliseconds in self._timed() if self._view.own_speed else self._paced():
            frame = self._image(scene, progress).quantize(palette=palette, dither=Image.Dither.NONE)
            frame.info["duration"] = _REST if scene.moment.state.over[0] and progress == 1 else milliseconds
            yield frame

    def _palette(self) -> Image.Image:
        """Choose the GIF's colours. One palette for all frames lets it store only what changes."""
        scenes = self._scenes
        samples = [self._image(scene) for scene in (*scenes[:: 1 + len(scenes) // 8], scenes[-1])]
        if self._view.game.is_environment:  # a thing of a new colour may show in only a few frames
            samples += [self._image(scene).resize(_THUMBNAIL, Image.Resampling.NEAREST) for scene in scenes]
        pixels = b"".join(sample.tobytes() for sample in samples)
        return Image.frombytes("RGB", (len(pixels) // 3, 1), pixels).quantize(255)

    def _paced(self) -> Iterator[tuple[Scene, float, int]]:
        """Yield each frame of a board game: its scene, how far the move has got, and its milliseconds."""
        slow = len(self._scenes) <= _ANIMATED_UP_TO and self._view.moves_a_second < 10
        for scene in self._scenes:
            if slow and self._view.animation_seconds and scene.moment.before:
                for progress in _FALL:
                    yield scene, progress, 50
            yield scene, 1.0, 450 if slow else 100

    def _timed(self) -> Iterator[tuple[Scene, float, int]]:
        """Yield the frames of a game that has a speed of its own, so that together they last as long as it does.

        A GIF counts in hundredths of a second. So what one frame lacks is owed to the next, and a frame that would be
        too short for a browser is left out.
        """
        owed = 0.0
        for scene in self._scenes:
            owed += 1000 * self._stride / self._view.moves_a_second
            milliseconds = 10 * round(owed / 10)
            if milliseconds >= _SHORTEST_FRAME or scene.moment.state.over[0] or scene is self._scenes[-1]:
                yield scene, 1.0, max(milliseconds, _SHORTEST_FRAME)
                owed -= milliseconds

    def _image(self, scene: Scene, progress: float = 1.0) -> Image.Image:
        return scene_image(self._view, replace(scene, marks=replace(scene.marks, progress=progress)), _SIZE)
