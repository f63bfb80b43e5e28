"""How a real rectifier moves a system's best setting, and its ranking of the choices."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import cosim
from cosim.outages.model import Chart
from link.systems.swipt import SwiptReceiver, rate_energy_region
from link.systems.wpcn_allocation import best_allocation
from link.units import dbm_to_w, to_db
from link.waveforms.multisines import fourth_order_a
from studies.papers.systems.plan import BOARD, BUILT_IN, IDEAL, Plan, Row, row
from studies.papers.systems.published import END_TO_END

_WEAK_DBM, _STRONG_DBM = -20.0, -10.0
_PROTOCOLS = ("time-switching", "power-splitting")


def network(plan: Plan) -> Iterator[Row]:
    """Ju and Zhang's two users, with half of the 12 dB between them on each way."""
    gains, rows = np.sqrt(END_TO_END / END_TO_END[0]), []
    for input_dbm in np.arange(-30, -7, 5 if plan.quick else 1):
        input_w = float(dbm_to_w(input_dbm))
        snr_per_w = END_TO_END / plan.harvesters[IDEAL](input_w * gains)
        for name, harvester in plan.harvesters.items():
            most, fair = (
                best_allocation(np.sqrt(gains), harvester, input_w, snr_per_w, objective=objective)
                for objective in ("sum", "least")
            )
            rates = {"sum_bps_hz": most.rates_bps_hz.sum(), "equal_bps_hz": fair.rates_bps_hz.min()}
            shares = {"harvest_share": most.harvest_share, "weaker_share": most.uplink_shares[1]}
            rows.append({"harvester": name, "input_dbm": input_dbm} | rates | shares)
    labels = {
        "sum_bps_hz": "Best sum rate (bit/s/Hz)",
        "equal_bps_hz": "Best equal rate (bit/s/Hz)",
        "harvest_share": "Beacon's share of the time",
        "weaker_share": "Weaker user's share",
    }
    plan.show(
        Chart(
            name="network",
            heading="Harvest, then transmit",
            caption="The shares are those of the best sum rate.",
            table=(table := pd.DataFrame(rows)),
            by="harvester",
            panels=tuple(labels),
            labels=labels | {"input_dbm": "The stronger user's input (dBm)"},
        ),
        "The noise is set so that the ideal harvester has Ju and Zhang's end-to-end gains at every "
        "power. The weaker user receives 6 dB less, which a real rectifier counts more than once.",
    )
    weak = table[table.input_dbm == _WEAK_DBM].set_index("harvester")
    for column, label in labels.items():
        yield row("wpcn", f"{label}, at {_WEAK_DBM:g} dBm", weak[column].to_dict())


def receiver(plan: Plan) -> Iterator[Row]:
    """The receiver of Zhou, Zhang and Ho with a conversion noise of 10, scaled to real powers."""
    frames = []
    for input_dbm in (_WEAK_DBM - 10, _WEAK_DBM, _STRONG_DBM):
        input_w, leads = float(dbm_to_w(input_dbm)), {}
        for name, harvester in plan.harvesters.items():
            rates = []
            for protocol in _PROTOCOLS:
                noises = {"noise_w": input_w / 10, "antenna_noise_w": input_w / 100}
                own = SwiptReceiver(protocol=protocol, **noises)  # type: ignore[arg-type]
                region = rate_energy_region(1, harvester, input_w, own)
                share = region.dc_power_w / region.dc_power_w.max()
                rates.append(np.interp(0.1, share, region.rate_bps_hz))
                keys = {"line": f"{name}, {protocol}", "input_dbm": input_dbm}
                frames.append(pd.DataFrame(keys | vars(region)))
            leads[name] = rates[1] - rates[0]
        figure = (
            f"Splitting's lead for a tenth of the most DC power (bit/s/Hz), at {input_dbm:g} dBm"
        )
        yield row("swipt", figure, leads)
    table = pd.concat(frames, ignore_index=True)
    plan.show(
        Chart(
            name="regions",
            heading="Rate and energy",
            caption=f"At {_WEAK_DBM:g} dBm.",
            table=table[table.input_dbm == _WEAK_DBM].assign(
                dc_power_uw=lambda t: 1e6 * t.dc_power_w
            ),
            x="rate_bps_hz",
            by="line",
            panels=("dc_power_uw",),
            labels={"rate_bps_hz": "Rate (bit/s/Hz)", "dc_power_uw": "DC power (µW)"},
        ),
        "At a constant efficiency, power splitting is never worse than time switching. A splitter "
        "runs a real rectifier at a lower power, and so at a lower efficiency. Where splitting's "
        "lead is negative, the ranking has turned.",
    )


def cooperation(plan: Plan) -> Iterator[Row]:
    """Two NOMA users, of which the stronger relays on what it splits off."""
    rows, input_dbm = [], np.array([_WEAK_DBM])
    for split in (0.1, 0.5, 0.9) if plan.quick else (0.1, 0.2, 0.3, 0.5, 0.7, 0.9):
        _, model = plan.model(noma={"power_split": split, "direct_link": False, "rician_k": 3})
        for name, harvester in plan.harvesters.items():
            columns = model.outage_columns(harvester, input_dbm)
            rows.append({"harvester": name, "split": split} | {k: v[0] for k, v in columns.items()})
    plan.show(
        Chart(
            name="split",
            heading="Cooperative NOMA",
            caption=f"With {_WEAK_DBM:g} dBm at the relaying user, and no direct link.",
            table=(table := pd.DataFrame(rows)),
            x="split",
            by="harvester",
            panels=("outage_user1",),
            labels={"split": "Share split off", "outage_user1": "The weaker user's outage"},
        )
    )
    best = table[table.split == 0.9].set_index("harvester").outage_user1
    yield row(
        "noma", f"The weaker user's outage at a split of 0.9, at {_WEAK_DBM:g} dBm", best.to_dict()
    )


def tones(plan: Plan) -> Iterator[Row]:
    """Sixteen tones against one on a flat channel, where the ideal is the fourth-order model."""
    powers_dbm = [-20.0] if plan.quick else [-25.0, -20.0, -15.0, -10.0, -5.0]
    currents = [
        [fourth_order_a(np.full(count, count**-0.5), float(dbm_to_w(dbm))) for count in (1, 16)]
        for dbm in powers_dbm
    ]
    gains_db = {IDEAL: [2 * float(to_db(many / one)) for one, many in currents]}
    sources = {BUILT_IN: ("doubler", 900e6)}
    if BOARD in plan.harvesters:
        sources[BOARD] = str(plan.harvesters[BOARD].files[0]), 912.5e6
    for name, (source, frequency_hz) in sources.items():
        found = cosim.design_multisine(
            source,
            "flat",
            frequency_hz=frequency_hz,
            input_dbm=powers_dbm,
            tones=16,
            seed=plan.seed,
            **plan.run.runner.keywords,
        )
        plan.run.warnings += [f"{name}: {warning}" for warning in found.warnings]
        gains_db[name] = found.table.groupby("input_dbm").gain_db.max().tolist()
    table = pd.DataFrame(gains_db, index=pd.Index(powers_dbm, name="input_dbm"))
    plan.show(
        Chart(
            name="tones",
            heading="Multisines",
            caption="The DC power of the best waveform of 16 tones over that of one tone.",
            table=table.reset_index().melt("input_dbm", var_name="harvester", value_name="gain_db"),
            by="harvester",
            panels=("gain_db",),
            labels={"gain_db": "Gain (dB)"},
        ),
        "The ideal is the fourth-order model of Clerckx and Bayguzina on equal tones, its current "
        "squared. The rectifiers have their best load for each waveform.",
    )
    for input_dbm in table.index.intersection([-20.0, -10.0]):
        yield row(
            "multisine", f"Gain of 16 tones (dB), at {input_dbm:g} dBm", dict(table.loc[input_dbm])
        )
