"""The reports' style, a paper's figure sizes, and saving for print."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cosim.errors import InputError
from cosim.plot.axes import COLUMN_WIDTH_IN, ROW_HEIGHT_IN, GivenAxes, blank

PAPER_STYLE = Path(__file__).with_name("paper.mplstyle")
# Without dates and with a fixed salt, the same figure gives the same file.
_METADATA: dict[str, dict] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
_FOR_PRINT: dict[Any, Any] = {"pdf.fonttype": 42, "ps.fonttype": 42, "svg.hashsalt": "swipt-cosim"}


def style(rc: Mapping[str, Any] | None = None) -> contextlib.ExitStack:
    """Use the reports' style for the figures that are made from now on.

    It has 9-point serif text, thin lines, a light grid, and the colours of Okabe and Ito, which
    colour-blind readers can tell apart. It is laid over the `rcParams` in force.

    Parameters
    ----------
    rc : dict, optional
        Further matplotlib `rcParams`, which win over the style's own.

    Returns
    -------
    context manager
        In a `with` statement, the earlier values return at the end of the block. Otherwise the
        style stays.

    Examples
    --------
    >>> import matplotlib, cosim
    >>> with cosim.plot.style({"font.size": 8}):
    ...     matplotlib.rcParams["font.size"]
    8.0
    """
    own = matplotlib.rc_params_from_file(PAPER_STYLE, use_default_template=False)
    try:
        own.update(rc or {})  # type: ignore[arg-type]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"rc must be a dict of matplotlib's rcParams: {error}") from error
    # Not `rc_context`, which would undo the style when a result that no `with` took is collected.
    undo = contextlib.ExitStack()
    undo.callback(matplotlib.rcParams.update, {key: matplotlib.rcParams[key] for key in own})
    matplotlib.rcParams.update(own)
    return undo


def figure(
    columns: int = 1,
    *,
    ncols: int | None = None,
    nrows: int = 1,
    height_in: float | None = None,
    sharex: bool = False,
    sharey: bool = False,
) -> tuple[Figure, Any]:
    """Make a figure as wide as one or two columns of a journal's page.

    Parameters
    ----------
    columns : {1, 2}
        The width in columns of 3.5 inches.
    ncols, nrows : int, optional
        The panels across and down. By default there is one for each column.
    height_in : float, optional
        The whole height in inches. By default it is 2.8 for each row.
    sharex, sharey : bool
        Whether the panels share that axis.

    Returns
    -------
    figure : matplotlib.figure.Figure
        A pyplot figure with a constrained layout, so labels stay inside its size.
    axes : Axes or ndarray of Axes
        As `matplotlib.pyplot.subplots` gives them.

    Examples
    --------
    >>> import cosim
    >>> figure, (left, right) = cosim.plot.figure(columns=2, height_in=2.5)
    >>> figure.get_size_inches().tolist()
    [7.0, 2.5]
    """
    if columns not in (1, 2):
        raise InputError(f"columns is the page's, 1 or 2, got {columns!r}; ncols counts panels")
    ncols = columns if ncols is None else ncols
    height_in = ROW_HEIGHT_IN * nrows if height_in is None else height_in
    if not (ncols >= 1 and nrows >= 1 and 0 < height_in < np.inf):
        raise InputError(
            f"ncols, nrows and height_in must be positive, got {ncols}, {nrows} and {height_in}"
        )
    made = blank(columns * COLUMN_WIDTH_IN, height_in)
    return made, made.subplots(nrows, ncols, sharex=sharex, sharey=sharey)


def write(figure: Figure, file: Path | IO[bytes], file_format: str, dpi: float = 300) -> None:
    with matplotlib.rc_context(_FOR_PRINT):
        figure.savefig(file, format=file_format, dpi=dpi, metadata=_METADATA.get(file_format))


def save(drawn: Figure | GivenAxes, path: str | os.PathLike[str], *, dpi: float = 300) -> None:
    """Save a figure for a paper, with its fonts embedded as TrueType and no date in the file.

    Parameters
    ----------
    drawn : Figure, Axes or array of Axes
        A figure, or what any function of `cosim.plot` returned.
    path : str or Path
        Its suffix chooses the format, such as `.pdf`, `.svg` or `.png`.
    dpi : float
        Dots to the inch, for a PNG file and for the maps inside a PDF or SVG file.
    """
    first = next(iter(np.ravel(np.array(drawn, dtype=object))), None)
    # A subfigure's `figure` leads to the whole.
    whole = first.figure.figure if isinstance(first, Axes) and first.figure else first
    if not isinstance(whole, Figure):
        raise InputError(f"save takes a figure or its axes, got {type(drawn).__name__}")
    file_format, known = Path(path).suffix[1:].lower(), whole.canvas.get_supported_filetypes()
    if file_format not in known:
        raise InputError(f"{path} must end in one of .{', .'.join(known)}")
    write(whole, Path(path), file_format, dpi)
