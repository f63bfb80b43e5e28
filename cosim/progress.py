"""A progress bar for work that is started from Python. The command line has its own."""

import contextlib
import contextvars
import importlib.util
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from cosim.errors import InputError

Listener = Callable[[str, int, int | None], None]
"""Hears the name of a stage, the steps done, and their total where that is known."""
Progress = Listener | bool
"""A listener, or whether to show a bar."""

NOTEBOOK_DELAY_S = 1.0
"""Work that ends sooner gets no bar, unless one was asked for."""
_is_at_work = contextvars.ContextVar("is_at_work", default=False)


def in_notebook() -> bool:
    """Whether this is a Jupyter kernel, as in JupyterLab, VS Code and Colab."""
    ipython = sys.modules.get("IPython")
    return hasattr(ipython.get_ipython() if ipython else None, "kernel")


def checked(progress: Progress | None) -> Progress | None:
    if not (progress is None or isinstance(progress, bool) or callable(progress)):
        raise InputError(
            "progress must be True, False or a function of (stage, done, total), "
            f"got {progress!r:.60}"
        )
    return progress


class Bar:
    """A listener that shows the latest stage as one tqdm bar, `delay_s` after its first news.

    The bar goes when it is closed or, with `ends_with_stage`, when a stage is complete.
    """

    def __init__(self, delay_s: float = 0, ends_with_stage: bool = False) -> None:
        self._delay_s, self._ends_with_stage = delay_s, ends_with_stage
        self._lock, self._process = threading.RLock(), os.getpid()
        self._timer: threading.Timer | None = None
        self._news: tuple[str, int, int | None] | None = None
        self._tqdm: Any = None

    def __call__(self, stage: str, done: int, total: int | None) -> None:
        if os.getpid() != self._process:  # A forked worker has no display, and a stale lock.
            return
        with self._lock:
            self._news = stage, done, total
            if self._tqdm is not None or not self._delay_s:
                self._show()
            elif self._timer is None:
                # A timer, since the next news may be minutes away.
                self._timer = threading.Timer(self._delay_s, self._show)
                self._timer.daemon = True
                self._timer.start()
            if self._ends_with_stage and done == total:
                self.close()

    def _show(self) -> None:
        with self._lock:
            if self._news is None:
                return
            stage, done, total = self._news
            if self._tqdm is not None and bool(self._tqdm.total) != bool(total):
                self._remove()  # A notebook's widget cannot change between the two kinds.
            if self._tqdm is None:
                self._tqdm = _new_tqdm(stage, done, total)
            elif (self._tqdm.desc, self._tqdm.total) != (stage, total) or done < self._tqdm.n:
                self._tqdm.set_description_str(stage, refresh=False)
                self._tqdm.reset(total)
            self._tqdm.update(done - self._tqdm.n)

    def _remove(self) -> None:
        # A notebook would keep a bar that ends short of its total, in red.
        self._tqdm.n = self._tqdm.total or self._tqdm.n
        self._tqdm.close()
        self._tqdm = None

    def close(self) -> None:
        with self._lock:
            if self._timer is not None:
                self._timer.cancel()
            if self._tqdm is not None:
                self._remove()
            self._timer = self._news = None


def _new_tqdm(stage: str, done: int, total: int | None) -> Any:
    # `tqdm.auto` makes the same choice, but warns where ipywidgets is missing.
    if in_notebook() and importlib.util.find_spec("ipywidgets"):
        from tqdm.notebook import tqdm
    else:
        from tqdm.std import tqdm
    layout = (
        "{l_bar}{bar}| {n_fmt}/{total_fmt} [{elapsed}]" if total else "{desc}: {n_fmt} [{elapsed}]"
    )
    return tqdm(desc=stage, initial=done, total=total, leave=False, miniters=1, bar_format=layout)


@contextlib.contextmanager
def listening(progress: Progress | None) -> Iterator[Listener | None]:
    """The listener that a function's `progress` stands for, while that function runs.

    `None` is a bar only in a notebook, and only for the call that the user made: those that it
    makes in turn, on any thread, stay silent.
    """
    is_outermost = not _is_at_work.get() and threading.current_thread() is threading.main_thread()
    bar = None
    if checked(progress) is True:
        bar = Bar()
    elif progress is None and is_outermost and in_notebook():
        bar = Bar(NOTEBOOK_DELAY_S)
    token = _is_at_work.set(True)
    try:
        yield progress if callable(progress) else bar
    finally:
        _is_at_work.reset(token)
        if bar is not None:
            bar.close()
