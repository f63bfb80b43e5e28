"""Every figure of a report, as a function of a result and of axes that are yours to change.

A function with `ax` draws one panel and returns its axes. A function with `axes` draws several, and
returns an array of them. Without axes, each makes a pyplot figure. All follow matplotlib's
`rcParams`; `style` sets those of the reports.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
