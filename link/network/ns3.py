"""ns-3 as the packet-level back end. It is only ever loaded by a separate process."""

from __future__ import annotations

import importlib.util
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from link.checks import require_count, require_positive, require_within
from link.errors import InputError, RunError
from link.network.model import Array, Performance, Wifi, checked_layout

PROGRAM = Path(__file__).with_name("ns3_process.py")
MOST_POSITIONS = 10_000
Case = tuple[Wifi, ArrayLike, ArrayLike]


def ns3_installed() -> bool:
    return importlib.util.find_spec("ns3") is not None


@dataclass(frozen=True)
class Ns3Network:
    """The same 802.11 network as `EmbeddedNetwork`, simulated packet by packet in ns-3.

    It needs ``pip install "swipt-cosim[ns3]"``, with `g++` and Python's headers, which the bindings
    use when they are built and when they start. It was tested with ns-3 3.44 on x86-64 Linux.
    Starting ns-3 takes seconds, so put all cases into one call.

    Parameters
    ----------
    wifi : Wifi, optional
        The network's settings and each UAV's load.
    seconds : float, default 4
        The simulated time that is measured. Lengthen it for UAVs that deliver few packets.
    warm_up_s : float, default 2
        The simulated time before that. Lengthen it if queues fill slowly.
    seed : int, default 0
        The seed of every simulation. A result does not depend on the other cases in the call.
    time_limit_s : float, default 3600
        The wall-clock limit of a whole call.

    Notes
    -----
    The simulation uses `YansWifiPhy` with `NistErrorRateModel`, log-distance loss, Nakagami fading,
    an ad hoc MAC at a constant rate, and UDP with ARP filled in. Loss is counted against the
    packets sent, and throughput is the load times the share delivered.

    ns-3 is GPL-2.0-only, so it is loaded only by a separate process, which imports nothing of this
    package. Version 3.44 aborts on certain simultaneous events in networks over about 1.2 km wide,
    so that process counts time in femtoseconds and moves each node by up to 2 cm on each axis.
    """

    wifi: Wifi = field(default_factory=Wifi)
    seconds: float = 4.0
    warm_up_s: float = 2.0
    seed: int = 0
    time_limit_s: float = 3600.0

    def __post_init__(self) -> None:
        require_positive(seconds=self.seconds, time_limit_s=self.time_limit_s)
        require_within(0, 1000, seconds=self.seconds, warm_up_s=self.warm_up_s)
        require_count(2**63, 0, seed=self.seed)

    def evaluate(self, uavs_m: ArrayLike, relays_m: ArrayLike) -> Performance:
        """Run one simulation for each position of the relay.

        Parameters
        ----------
        uavs_m : array_like, shape (n, 3)
            The positions of 1 to 2,000 UAVs, in metres.
        relays_m : array_like, shape (m, 3) or (3,)
            Candidate positions of the one relay, in metres. Each is evaluated by itself.

        Returns
        -------
        Performance
            The delay is NaN for a UAV of which no packet arrived.
        """
        return self.evaluate_many([(uavs_m, relays_m)])[0]

    def evaluate_many(self, layouts: Sequence[tuple[ArrayLike, ArrayLike]]) -> list[Performance]:
        """Evaluate several layouts, starting ns-3 only once.

        Parameters
        ----------
        layouts : sequence of (uavs_m, relays_m)
            The arguments of `evaluate` for each layout.

        Returns
        -------
        list of Performance
        """
        return self.evaluate_cases([(self.wifi, *layout) for layout in layouts])

    def evaluate_cases(self, cases: Sequence[Case]) -> list[Performance]:
        """Evaluate several layouts, each with its own settings, starting ns-3 only once.

        Parameters
        ----------
        cases : sequence of (wifi, uavs_m, relays_m)
            A `Wifi`, and the arguments of `evaluate`.

        Returns
        -------
        list of Performance
        """
        checked = [(wifi, *checked_layout(uavs, relays)) for wifi, uavs, relays in cases]
        require_count(MOST_POSITIONS, 0, positions=sum(len(relays) for *_, relays in checked))
        asked = [
            {"wifi": _described(wifi), "uavs_m": uavs.tolist(), "relay_m": relay.tolist()}
            for wifi, uavs, relays in checked
            for relay in relays
        ]
        answers = iter(self._run(asked) if asked else [])
        return [
            _performance(wifi, np.reshape([next(answers) for _ in relays], (-1, len(uavs), 4)))
            for wifi, uavs, relays in checked
        ]

    def _run(self, cases: list[dict]) -> list:
        if not ns3_installed():
            raise RunError('this needs ns-3: run `pip install "swipt-cosim[ns3]"`')
        request = json.dumps({**asdict(self), "cases": cases}, default=np.generic.item)
        # ns-3 searches its working folder for libraries, all the way down: give it an empty one.
        # -P keeps this file, which has the name of ns-3's package, off the program's path.
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "request.json").write_text(request)
            try:
                done = subprocess.run(
                    [sys.executable, "-P", PROGRAM, "request.json", "answers.jsonl"],
                    cwd=folder,
                    capture_output=True,
                    errors="replace",
                    timeout=self.time_limit_s,
                )
            except subprocess.TimeoutExpired:
                raise RunError(
                    f"ns-3 did not finish in {self.time_limit_s:g} s: "
                    "ask for fewer positions or seconds, or raise time_limit_s"
                ) from None
            if done.returncode:
                # A crash's cause comes before a long stack trace, and an exception's comes last.
                fatal = re.search(r".*(NS_ASSERT|NS_FATAL|aborted\.|\*\*\* Break).*", done.stderr)
                cause = fatal[0] if fatal else done.stderr.strip().rpartition("\n")[2]
                raise RunError(f"ns-3 failed with status {done.returncode}: {cause}")
            return list(map(json.loads, Path(folder, "answers.jsonl").read_text().splitlines()))


def _described(wifi: Wifi) -> dict:
    first_metre_db = wifi.transmit_dbm - float(wifi.rssi_dbm(1.0))
    return {**asdict(wifi), "packets_per_s": wifi.packets_per_s, "first_metre_db": first_metre_db}


def _performance(wifi: Wifi, counts: Array) -> Performance:
    rssi_dbm, sent, received, delays_s = np.moveaxis(counts, -1, 0)
    if not np.all(sent):
        raise InputError("a UAV sent no packet in the time simulated: raise seconds or load_bps")
    # Against the packets that were drawn, not their mean, which takes out the arrivals' noise.
    delivered = np.minimum(received / sent, 1)
    delay_s = delays_s / np.where(received > 0, received, np.nan)
    return Performance(rssi_dbm, wifi.load_bps * delivered, 1 - delivered, delay_s)
