"""Matplotlib figures as inline SVG whose colours follow the page's, light or dark."""

import io
import re
import warnings
from collections.abc import Callable
from functools import wraps
from itertools import count
from typing import Any, Concatenate, ParamSpec

from markupsafe import Markup
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

P = ParamSpec("P")

# Stand-ins, each of which becomes the CSS variable of its name.
INK, SOFT, LINE, ACCENT, BAD = "#010101", "#020202", "#030303", "#040404", "#050505"
_VARIABLES = {INK: "ink", SOFT: "soft", LINE: "line", ACCENT: "accent", BAD: "bad"}
_WIDTH, _HEIGHT = 4.2, 2.3
_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": SOFT,
    "axes.edgecolor": LINE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": LINE,
    "legend.frameon": False,
    "lines.markersize": 5,
    **{
        f"{axis}tick.{key}": v
        for axis in "xy"
        for key, v in (("labelcolor", SOFT), ("major.size", 0))
    },
}
_numbers = count()


def chart(draw: Callable[Concatenate[Axes, P], None]) -> Callable[P, Markup]:
    """Turns a function that draws on axes into one that returns the picture."""

    @wraps(draw)
    def as_svg(*arguments: P.args, **options: P.kwargs) -> Markup:
        text = io.StringIO()
        salted = _STYLE | {"svg.hashsalt": str(next(_numbers))}  # keeps ids apart on the page
        with style.context(["default", salted]), warnings.catch_warnings():
            # The browser draws the text, so a glyph that Matplotlib's font lacks is no loss.
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            figure = Figure(figsize=(_WIDTH, _HEIGHT), layout="tight")
            axes = figure.add_subplot()
            axes.locator_params(nbins=4)
            draw(axes, *arguments, **options)
            figure.savefig(text, format="svg", transparent=True)
        return _inline(text.getvalue())

    return as_svg


def list_rows(axes: Axes, names: list[Any], letters: int = 22) -> None:
    """A row for each name, from the top down, in a figure that is tall enough."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.set_figheight(0.75 + 0.23 * len(names))
    axes.set_yticks(range(len(names)), [shortened(name, letters) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(axis="x")


def shortened(name: Any, most: int) -> str:
    text = "".join(c if c.isprintable() else " " for c in str(name))
    return text if len(text) <= most else text[: most - 1] + "…"


def _inline(svg: str) -> Markup:
    def themed(tag: re.Match[str]) -> str:
        text = re.sub(r"#\w{6}\b", lambda m: _colour(m[0]), tag[0])
        text = re.sub(r"(\.\d\d)\d+", r"\1", " ".join(text.split()))
        return re.sub(r'(?<=<g) id="[^"]*"|font-family: [^;"]*;? ?', "", text)

    # Matplotlib escapes "<" in text, so none of a user's words is taken for a tag.
    body = re.sub(r"(?s)<(metadata|style)\b.*?</\1>", "", svg[svg.index("<svg") :])
    box = re.findall(r'viewBox="[^"]*"', body)[0]
    body = re.sub(r"<[^>]*>", themed, body[body.index(">") + 1 :])
    return Markup(f'<svg {box} aria-hidden="true">' + re.sub(r">\s+<", "><", body))


def _colour(code: str) -> str:
    return f"var(--{_VARIABLES[code]})" if code in _VARIABLES else code
