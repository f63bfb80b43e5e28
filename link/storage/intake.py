"""From the RF power in each slot to the energy that a supply offers its store."""

import functools
from dataclasses import dataclass

import numpy as np

from link.errors import InputError
from link.fading.power import Array
from link.storage import ledger
from link.storage.ledger import LOG_POWERS
from link.storage.store import Sampling, Supply

_LOAD_STEPS = 4096


@dataclass(frozen=True, kw_only=True)
class Intake:
    """Rectifiers that are fed for a share of each slot."""

    supply: Supply
    slot_s: float
    harvest_share: float = 1.0
    rectifiers: int = 1

    def _cold_a(self, rf_w: Array) -> Array:
        """The currents that are left once the pause's leak has been made good."""
        if not (cold := self.supply.cold):
            return np.zeros((1, 1))
        amps = cold.current_a(rf_w) - np.multiply(cold.leak_a, 1 / self.harvest_share - 1)
        # A diode keeps a weak rectifier from draining what the others bring.
        return np.ascontiguousarray(np.maximum(amps, 0) if self.rectifiers > 1 else amps)

    @functools.cached_property
    def tables(self) -> ledger.Tables:
        supply, rf_w = self.supply, np.exp(LOG_POWERS)
        harvest_s = self.harvest_share * self.slot_s
        steady_j = harvest_s * (supply.harvest(rf_w) + supply.idle_w)
        if not np.all(np.isfinite(steady_j)):
            raise InputError("the harvester gave a DC power that is not finite")
        columns, load, top_v = [steady_j], np.empty(0), 1.0
        if (settling := supply.settling) and (volts := settling.steady_v(rf_w)).any():
            settling = settling.after(self.slot_s - harvest_s)
            terms, top_v = settling.response(rf_w, harvest_s), float(volts.max())
            load_v = np.linspace(0, top_v, _LOAD_STEPS + 1)
            load = harvest_s * settling.conductance(load_v)
            kept = settling.kept_share(self.slot_s - harvest_s)
            columns += [*terms[:3], kept * terms[3], kept * terms[4]]
            # So that a settled rectifier gives just what its curve says.
            columns += [
                np.maximum(steady_j, 0) - np.interp(volts, load_v, load) * volts**2,
                volts**2,
            ]
        return ledger.Tables(
            np.column_stack(columns),
            load.reshape(-1, 1),
            _LOAD_STEPS / top_v,
            self._cold_a(rf_w[:: ledger.COLD_STRIDE]),
        )

    def _kept_share(self, sampling: Sampling, rf_w: Array) -> tuple[Array, float]:
        """What an old sample leaves of the harvest: in each slot of `rf_w`, and over all."""
        slots_a_sample = sampling.interval_s / self.slot_s
        sampled = (np.arange(len(rf_w)) // slots_a_sample * slots_a_sample).round().astype(int)
        fresh_w = self.supply.harvest(rf_w) + self.supply.idle_w
        kept_w = (fresh_w * sampling.kept_share(rf_w, rf_w[sampled])).sum(axis=1)
        fresh_w = np.maximum(fresh_w.sum(axis=1), 1e-300)
        return kept_w / fresh_w, float(kept_w.sum() / fresh_w.sum())

    def offered(self, rf_w: Array, volts: Array) -> tuple[Array, Array, float]:
        """For `rf_w` (slots, rectifiers): its log, each slot's net energy, and the steady total.

        The rectifiers' `volts` are brought up to date.
        """
        with np.errstate(divide="ignore"):
            log_power = np.log(rf_w, order="C")
        offered_j, steady_j = ledger.harvest_slots(self.tables, log_power, volts)
        if (sampling := self.supply.sampling) and sampling.interval_s > self.slot_s:
            each, overall = self._kept_share(sampling, rf_w)
            offered_j, steady_j = each * offered_j, overall * steady_j
        # The converters are on for the whole slot, and not only while they harvest.
        idle_j = self.rectifiers * self.supply.idle_w * self.slot_s
        return log_power, offered_j - idle_j, steady_j - idle_j * len(offered_j)

    def settled_volts(self, rf_w: Array) -> Array:
        """The rectifiers' voltages after `rf_w` has repeated for ever, however slow they are."""
        ends = np.outer([0.0, 1.0], np.ones(self.rectifiers))
        for volts in ends if self.supply.settling else ():
            self.offered(rf_w, volts)
        # The closing voltage is a straight line in the opening one.
        return ends[0] / np.maximum(1 - (ends[1] - ends[0]), 1e-12)
