"""A report's figures: in the paper style, and unknown to pyplot.

Text is never read as mathtext, so a user's names are safe in it. For a formula, use Unicode or
pass `parse_math=True`.
"""

import io
import zlib
from collections.abc import Callable
from typing import Any, ParamSpec

import matplotlib.style
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from cosim.plot.axes import COLUMN_WIDTH_IN, ROW_HEIGHT_IN, detached
from cosim.plot.styling import PAPER_STYLE, write

Arguments = ParamSpec("Arguments")
_DPI = 300


def _use_style() -> None:
    matplotlib.style.use(["default", PAPER_STYLE, {"text.parse_math": False}])


def drawn(
    function: Callable[Arguments, Any], *arguments: Arguments.args, **keywords: Arguments.kwargs
) -> Figure:
    """The figure that a function of `cosim.plot` makes."""
    _use_style()
    with detached():
        return np.ravel(function(*arguments, **keywords))[0].figure


def new_figure(
    columns: int = 1, rows: int = 1, *, row_height_in: float = ROW_HEIGHT_IN, sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    """A figure one column wide, or two for several panels, and its axes in reading order."""
    _use_style()
    size_in = (COLUMN_WIDTH_IN * min(columns, 2), row_height_in * rows)
    figure = Figure(figsize=size_in, layout="constrained")
    return figure, list(figure.subplots(rows, columns, sharey=sharey, squeeze=False).flat)


def _write_png(figure: Figure, file: io.BytesIO) -> None:
    """The pixels of `savefig`, which draws twice and takes twice as long over a larger file."""
    own_dpi, figure.dpi = figure.dpi, _DPI
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    pixels.save(file, "png", dpi=(_DPI, _DPI), compress_type=zlib.Z_RLE)
    figure.dpi = own_dpi


def render(figure: Figure, file_format: str) -> bytes:
    """The bytes of a `png`, `pdf` or `svg` file."""
    # The labels of a logarithmic axis are matplotlib's own formulas.
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            is_log = isinstance(axis.get_major_formatter(), ticker.LogFormatterMathtext)
            for tick in (*axis.get_major_ticks(), *axis.get_minor_ticks()):
                tick.label1.set_parse_math(is_log or tick.label1.get_parse_math())
                tick.label2.set_parse_math(is_log or tick.label2.get_parse_math())
    file = io.BytesIO()
    # Every name has its tick by now. Those that the layout makes room for are numbers.
    with matplotlib.rc_context({"text.parse_math": True}):
        if file_format == "png":
            _write_png(figure, file)
        else:
            write(figure, file, file_format)
    return file.getvalue()
