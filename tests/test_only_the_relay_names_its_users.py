"""Nothing but the relay's own code, and the studies of it, knows of a far and a near user."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = ("netlists", "link", "learning", "cosim", "studies")
# The two-user superposition is what the relay sends, and the papers' studies are of the relay.
OF_THE_RELAY = re.compile(r"relay|noma|^studies/papers/")
A_USER = re.compile(
    r"""["'`](far|near)["'`]|(outage|quadrature|failed)_(far|near)|\b(far|near)(\.\w+_\w|\.antennas|_(power|time))"""
    r"|\.(far|near)\b|\b(far|near) user|\bUSERS\b",
)


def test_no_other_file_names_them():
    sources = [path for package in PACKAGES for path in (ROOT / package).rglob("*.py")]
    naming = {
        path.relative_to(ROOT).as_posix(): found.group()
        for path in sources
        if (found := A_USER.search(path.read_text("utf-8")))
    }
    assert "link/relay/protocol.py" in naming
    assert not {name: word for name, word in naming.items() if not OF_THE_RELAY.search(name)}
