"""Finds fonts for a picture's text, since matplotlib's own lacks scripts such as Chinese."""

import contextlib
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from dqn_games.support.errors import notice

_USUAL = "DejaVu Sans"
_SHAPES_TEXT = (3, 11)  # the first matplotlib that joins Arabic letters, and writes from right to left


def families_for(texts: Iterable[str]) -> list[str]:
    """Return font families that together have every character of the texts. A notice names any that none has."""
    characters = {character for text in texts for character in text if character.isprintable()}
    missing = _lacking(FT2Font(font_manager.findfont(_USUAL)), characters)
    families = [_USUAL]
    # The system is asked, since matplotlib's own list lacks any font that was installed after its first use.
    files = sorted(font_manager.findSystemFonts(), key=_plainest_first) if missing else []
    for file in files:
        with contextlib.suppress(OSError, RuntimeError):  # a font that cannot be read or scaled, as of colour emoji
            font = FT2Font(file)
            still_missing = _lacking(font, missing)
            if still_missing != missing and "lastresort" not in font.family_name.lower().replace(" ", ""):
                font_manager.fontManager.addfont(file)
                families.append(font.family_name)
                missing = still_missing
        if not missing:
            break
    if missing:
        some = " ".join(sorted(missing)[:10])
        notice(f"No font here has {some}, so a picture shows boxes; install one such as Noto Sans, or write .html.")
    right_to_left = any(unicodedata.bidirectional(character) in ("R", "AL") for character in characters)
    if right_to_left and matplotlib.__version_info__ < _SHAPES_TEXT:
        notice("This matplotlib draws Arabic and Hebrew backwards; install matplotlib 3.11 or later, or write .html.")
    return families


def _lacking(font: FT2Font, characters: set[str]) -> set[str]:
    return {character for character in characters if not font.get_char_index(ord(character))}


def _plainest_first(file: str) -> tuple[bool, str]:
    name = Path(file).name.lower()
    return any(word in name for word in ("bold", "black", "light", "thin", "italic", "oblique")), name
