"""A rectifier whose DC power has a gradient with respect to the envelope that drives it.

With the output capacitor C and the load R, C·dV/dt = I(P(t), V) − V/R. Both limits are here. An
envelope much slower than that filter sees the static curve at each instant. One much faster meets
a constant V, at which the mean current is V/R.
"""

from __future__ import annotations

import hashlib

import numpy as np
from numpy.typing import ArrayLike

from learning.torch_support import torch
from link.checks import require_choice, require_positive
from link.errors import InputError

SPEEDS = ("slow", "fast")


def _axis(name: str, values: ArrayLike) -> torch.Tensor:
    axis = np.array(values, float)
    if axis.ndim != 1 or len(axis) < 2 or axis[0] != 0 or not np.all(np.diff(axis) > 0):
        raise InputError(f"{name} must start at 0 and rise")
    return torch.tensor(axis)


class DifferentiableHarvester:
    r"""A rectifier's mean DC power, as a differentiable torch function of the RF envelope.

    With an output capacitor :math:`C` and a load :math:`R`,

    .. math:: C \frac{dV}{dt} = I\left(P |x(t)|^2, V\right) - \frac{V}{R}

    Call the object on a tensor of instantaneous powers :math:`|x|^2`, relative to `mean_input_w`,
    to get the mean of :math:`V^2 / R` in watts. It covers the two limits of a slow and a fast
    envelope. Between them use `cosim.harvest_waveform`, which has no gradient.
    `cosim.differentiable_harvester` makes one from a circuit.

    Parameters
    ----------
    input_w : array_like, shape (powers,)
        The table's RF powers, rising from 0. A higher instantaneous power is refused.
    output_v : array_like, shape (voltages,)
        Its DC voltages, rising from 0 to beyond the loaded voltage at every power.
    current_a : array_like, shape (powers, voltages)
        The DC current :math:`I(P, V)`, which is interpolated bilinearly.
    load_ohm : float
        The load :math:`R`.
    mean_input_w : float
        The mean available RF power :math:`P`.
    speed : {"slow", "fast"}
        The envelope's speed against the output filter. A slow one sees the static curve at each
        instant. A fast one meets a constant voltage, at which the mean current is :math:`V / R`.
    """

    def __init__(
        self,
        input_w: ArrayLike,
        output_v: ArrayLike,
        current_a: ArrayLike,
        *,
        load_ohm: float,
        mean_input_w: float,
        speed: str,
    ) -> None:
        require_positive(load_ohm=load_ohm, mean_input_w=mean_input_w)
        require_choice(SPEEDS, speed=speed)
        self._powers = _axis("input_w", input_w) / mean_input_w
        self._volts = _axis("output_v", output_v)
        current = torch.tensor(np.array(current_a, float))
        if current.shape != (len(self._powers), len(self._volts)) or not current.isfinite().all():
            raise InputError("current_a must be finite, with a row for each power")
        self._surplus_a = current - self._volts / load_ohm
        if not (self._surplus_a[:, 1:] < 0).any(1).all():
            raise InputError("output_v must reach past the loaded voltage of every power")
        self._static_v = torch.stack([self._balance_v(self._volts, row) for row in self._surplus_a])
        self.load_ohm, self.speed = load_ohm, speed

    def __repr__(self) -> str:
        """It names the table by a hash, and so can serve as a key."""
        parts = self._powers, self._volts, self._surplus_a
        digest = hashlib.sha256(b"".join(part.numpy().tobytes() for part in parts)).hexdigest()
        return f"DifferentiableHarvester({self.speed!r}, {self.load_ohm:g} ohm, {digest})"

    @staticmethod
    def _balance_v(volts: torch.Tensor, surplus_a: torch.Tensor) -> torch.Tensor:
        """The first voltage with no surplus. Interpolating gives the implicit gradient as well."""
        below = int((surplus_a[1:] < 0).int().argmax())
        share = surplus_a[below] / (surplus_a[below] - surplus_a[below + 1])
        return torch.lerp(volts[below], volts[below + 1], share.clamp(0, 1))

    def __call__(self, powers: torch.Tensor) -> torch.Tensor:
        """Give the mean DC power under an envelope.

        Parameters
        ----------
        powers : torch.Tensor, shape (...)
            The instantaneous RF powers, as multiples of `mean_input_w`.

        Returns
        -------
        torch.Tensor
            One number, in watts, with a gradient with respect to `powers`.
        """
        # Apple's GPUs have no doubles.
        flat = powers.flatten().to(torch.float32 if powers.device.type == "mps" else torch.float64)
        tables = self._powers, self._volts, self._static_v, self._surplus_a
        levels, held_v, static_v, surplus_a = (table.to(flat) for table in tables)
        if not (flat.numel() and flat.min() >= 0 and flat.max() <= levels[-1]):
            raise InputError(f"powers must be from 0 to {levels[-1]:g} times the mean")
        row = (torch.bucketize(flat.detach(), levels) - 1).clamp(min=0)
        share = (flat - levels[row]) / levels.diff()[row]
        if self.speed == "slow":
            volts = torch.lerp(static_v[row], static_v[row + 1], share)
        else:
            # Unlike `index_add`, this sums in the same order in every run on a GPU too.
            time = torch.zeros_like(levels).index_put((row,), 1 - share, accumulate=True)
            time = time.index_put((row + 1,), share, accumulate=True) / len(flat)
            volts = self._balance_v(held_v, time @ surplus_a)
        return (volts.square().mean() / self.load_ohm).to(powers)
