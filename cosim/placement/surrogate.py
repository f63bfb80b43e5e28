"""The link surrogate: a GRNN from a UAV's distance to what the relay gets from it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from cosim.errors import InputError
from cosim.placement.bat import Floats
from learning.placement.regression import KernelRegression
from link.kernels import kernel
from link.network.model import Network

_PROBES_M = np.geomspace(1, 4**10, 11)
_SAMPLES = 80
_DEAD_SHARE = 1e-3
_TABLE_STEPS = 1024
_CENTRING_SHARE = 1e-4
"""Where throughput is level, a slope this small draws the relay towards the UAVs."""


@dataclass(frozen=True, eq=False)
class LinkSurrogate:
    """A fast model of a lone UAV's throughput against its distance from the relay.

    `cosim.learn_link` fits one to measurements, and `train` to a network model.

    Attributes
    ----------
    grnn : KernelRegression
        The regression from distance in metres to throughput in bit/s. Its `save` writes the file
        that `load` reads.
    evaluations : int
        The single links that the network model evaluated to train it.
    """

    grnn: KernelRegression
    evaluations: int = 0

    @classmethod
    def train(cls, network: Network) -> Self:
        """Fit the model to one UAV alone on the channel, out to where nothing arrives.

        Parameters
        ----------
        network : link.Network
            The network model, which is evaluated at 103 distances.

        Returns
        -------
        LinkSurrogate
        """

        def throughput_bps(distances_m: Floats) -> Floats:
            relays = distances_m[:, None] * [1.0, 0.0, 0.0]
            return network.evaluate(np.zeros((1, 3)), relays).throughput_bps[:, 0]

        distances_m = _PROBES_M
        for count in (12, _SAMPLES):
            found = throughput_bps(distances_m)
            last_alive = np.flatnonzero(found >= _DEAD_SHARE * found.max())[-1]
            distances_m = np.linspace(0, distances_m[min(last_alive + 1, len(found) - 1)], count)
        samples = distances_m[:, None], throughput_bps(distances_m)
        # Samples without noise cross-validate to a bandwidth near zero, and so to a staircase.
        bandwidth_m = max(KernelRegression().fit(*samples).bandwidth_[0], 0.6 * distances_m[1])
        grnn = KernelRegression(bandwidth_m).fit(*samples)
        return cls(grnn, len(_PROBES_M) + 12 + _SAMPLES)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a saved model.

        Parameters
        ----------
        path : str or Path
            A file such as the ``grnn.safetensors`` that `cosim place` writes.

        Returns
        -------
        LinkSurrogate
        """
        grnn = KernelRegression.load(path)
        if grnn.n_features_in_ != 1 or grnn.y_.ndim != 1 or not grnn.X_.max() > 0:
            raise InputError(f"{path} is a GRNN, but not one from distance to throughput")
        return cls(grnn)

    @cached_property
    def range_m(self) -> float:
        """The longest distance trained on. Beyond it, throughput fades to nothing."""
        return float(self.grnn.X_.max())

    @cached_property
    def _table(self) -> Floats:
        """The GRNN at even steps to twice the range, so that a link costs one look-up."""
        shares = np.linspace(0, 2, _TABLE_STEPS + 1)
        predicted = self.grnn.predict_unchecked(self.range_m * shares[:, None])
        centring = _CENTRING_SHARE * predicted.max() * np.exp(-(shares**2))
        return np.maximum(predicted + centring, 0) * np.clip(2 - shares, 0, 1)

    def total_bps(self, uavs_m: Floats, relays_m: Floats) -> Floats:
        """Predict the total throughput at each position of the relay, without contention.

        Parameters
        ----------
        uavs_m : ndarray, shape (n, 3)
            The positions of the UAVs, in metres.
        relays_m : ndarray, shape (m, 3)
            Candidate positions of the relay, in metres.

        Returns
        -------
        ndarray, shape (m,)
            The throughput in bit/s.
        """
        uavs, relays = (np.array(each, dtype=float, order="C") for each in (uavs_m, relays_m))
        return _total(self._table, _TABLE_STEPS / (2 * self.range_m), uavs, relays)


@kernel
def _total(table: Floats, steps_per_m: float, uavs: Floats, relays: Floats) -> Floats:
    totals, last = np.zeros(len(relays)), len(table) - 1
    for row in range(len(relays)):
        x, y, z = relays[row, 0], relays[row, 1], relays[row, 2]
        for uav in range(len(uavs)):
            square = (uavs[uav, 0] - x) ** 2 + (uavs[uav, 1] - y) ** 2 + (uavs[uav, 2] - z) ** 2
            place = math.sqrt(square) * steps_per_m
            if place < last:
                step = int(place)
                totals[row] += table[step] + (place - step) * (table[step + 1] - table[step])
    return totals
