"""The kinds of link that `cosim ber` runs. Each module here is one, under the module's name.

To add a kind, add a module whose `KIND` is a subclass of `cosim.links.keys.LinkFile`:

    class Echo(Section):
        delay_symbols: int = 1

    class EchoFile(LinkFile):
        title = "A carrier with an echo"
        ebn0_definition = "Eb is the received energy of a bit, echo included."
        selected_by = ("echo",)                       # any key in [echo] implies kind = "echo"
        shorthands = {"delay": "echo.delay_symbols"}  # --set delay=3

        modulation: Modulation = "qpsk"               # --modulation
        channel: FadingSection = FadingSection()      # --channel sets channel.model
        echo: Echo = Echo()

        def build(self, runner: Runner) -> Setup:
            return Setup(lambda ebn0_db: EchoLink(...))  # any link.Link

    KIND = EchoFile

`LinkFile` gives `[sweep]` and `[stop]`, and `cosim.links.sections` has tables to share. Give every
table a default instance, so that misspelt keys get a suggestion. `--equaliser NAME` sets
`equaliser.name`. A link's `run` is called from several threads at once, and draws only from its
`rng`. Every module here is imported for every link file: import heavy libraries inside `build`.
"""

import functools
import importlib
import pkgutil

from cosim.links.keys import LinkFile


@functools.cache
def link_kinds() -> dict[str, type[LinkFile]]:
    """Every kind, by name."""
    names = [found.name for found in pkgutil.iter_modules(__path__) if found.name[0] != "_"]
    return {name: importlib.import_module(f"{__name__}.{name}").KIND for name in names}
