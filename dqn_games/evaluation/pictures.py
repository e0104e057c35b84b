"""A figure that holds users' text is a `Picture`. It draws that text as it is written, in any language."""

import contextlib
import io
import textwrap
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text

from dqn_games.support.errors import notice, printable
from dqn_games.support.files import replace_file

_USUAL_FONT = "DejaVu Sans"


class Picture(Figure):
    """A figure that may hold users' text, and that Jupyter can show."""

    def make_plain(self) -> None:
        """Have each text drawn as it is written: `$` is no mathematics, and every letter has a font."""
        texts = [text for text in self.findobj(Text) if text.get_text()]
        contents = ["\n".join(map(printable, text.get_text().split("\n"))) for text in texts]
        families = [*families_for(contents), "sans-serif"]  # the last is for the reader of an SVG who lacks the others
        for text, content in zip(texts, contents, strict=True):
            mark = "\u200e" if _is_right_to_left(content) else ""  # keeps a rank on the left of such a name
            text.set(text=mark + content, parse_math=False, family=families)

    def wrap(self, text: Text, width: float) -> None:
        """Break a text into lines of at most `width` pixels. They are measured, since a Chinese letter is wide."""
        whole = text.get_text()
        letters = len(whole)
        with _drawing():
            while letters > 1 and text.get_window_extent().width > width:
                letters = int(0.9 * letters)
                text.set_text(textwrap.fill(whole, letters))

    def make_room_for(self, legend: Legend) -> None:
        """Grow by the height of a legend that stands below the panels, so that it takes nothing from them."""
        with _drawing():
            inches = legend.get_window_extent().height / self.dpi
        self.set_figheight(self.get_figheight() + inches)

    def _repr_png_(self) -> bytes:
        """Jupyter shows a plain Figure only once pyplot has drawn something, and pyplot would keep it for ever."""
        return _encoded(self, "png")


def families_for(texts: Sequence[str]) -> list[str]:
    """Return fonts from matplotlib's list that together have every character. A notice names any that none has."""
    missing = {character for text in texts for character in text if character.isprintable()}
    fonts = font_manager.fontManager.ttflist
    regular = {font.name for font in fonts if (font.weight, font.style, font.stretch) == (400, "normal", "normal")}
    others = {name for name in regular if "LastResort" not in name.replace(" ", "")}  # that font has only boxes
    families = []
    for family in [_USUAL_FONT, *sorted(others)]:
        if not missing:
            break
        font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=family)))
        if found := {character for character in missing if font.get_char_index(ord(character))}:
            families.append(family)
            missing -= found
    if missing:
        notice(
            f"No font here has {' '.join(sorted(missing)[:10])}, so a picture shows boxes. Install one, such as Noto "
            f"Sans CJK for Chinese, and delete matplotlib's list of fonts in {matplotlib.get_cachedir()}."
        )
    if any(map(_is_right_to_left, texts)) and matplotlib.__version_info__ < (3, 11):
        notice("This matplotlib draws Arabic and Hebrew backwards; install matplotlib 3.11 or later.")
    return families or [_USUAL_FONT]


def _is_right_to_left(text: str) -> bool:
    return any(unicodedata.bidirectional(character) in ("R", "AL") for character in text)


def save_figure(figure: Figure, output: Path) -> None:
    replace_file(output, _encoded(figure, output.suffix[1:].lower()))


def _encoded(figure: Figure, format_: str) -> bytes:
    image = io.BytesIO()
    with _drawing():
        figure.savefig(image, format=format_, dpi="figure")
    return image.getvalue()


@contextlib.contextmanager
def _drawing() -> Iterator[None]:
    """SVG keeps text as text. A notice has already named any character that is drawn as a box."""
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield
