"""Beyond the paper: choosing the whole mode, and running the link on harvested power."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import cosim
from cosim.sweeping.curves import harvester_warnings
from cosim.systems.relay.scenario import RelayScenario
from learning.rates.dataset import LabelledChannels
from learning.rates.selector import RateSelector
from studies.frame.figures import new_figure
from studies.frame.report import Block
from studies.frame.run import Run
from studies.papers.rate_adaptation.harvested import harvested_throughput_bps_hz
from studies.papers.rate_adaptation.modes import GENIE, JOINT, compare_modes
from studies.papers.rate_adaptation.throughput import FIXED, style, totals_table

_MODE_SNR_DB = np.arange(-5.0, 26, 5)
_HOP_SNR_DB = np.arange(-20, 40.1, 0.5)


def modes(run: Run, matrices: int, frames: int, seed: int) -> list[Block]:
    selector = RateSelector.pretrained()
    tried = compare_modes(
        selector, _MODE_SNR_DB, run.runner, matrices=matrices, frames=frames, seed=seed
    )
    run.csv("modes.csv", tried)
    figure, (left, right) = new_figure(2)
    for name, own in tried.groupby("strategy", sort=False):
        mean = own.groupby("snr_db").throughput_bps_hz.mean()
        left.plot(mean.index, mean, label=str(name).capitalize(), **style(str(name)))
    left.set(xlabel="SNR (dB)", ylabel="Throughput (bit/s/Hz)", ylim=(0, 9))
    left.legend(loc="upper left")
    joint = tried[tried.strategy == JOINT]
    shares = pd.crosstab(joint.snr_db, joint.antennas, normalize="index")
    for count, bottom in (shares.cumsum(axis=1) - shares).items():
        right.bar(shares.index, shares[count], 4, bottom, label=str(count or "None"))
    right.set(xlabel="SNR (dB)", ylabel="Share of channels", ylim=(0, 1.3), xlim=(-8, 28))
    right.set_yticks(np.linspace(0, 1, 6))
    right.legend(title="Antennas in use", ncols=4, loc="upper center")

    table = totals_table(tried, GENIE)
    run.summary.append(table)
    return [
        f"On {matrices} Rayleigh channels from four antennas to two, the shipped selector also "
        "chooses QPSK, 8PSK, 16-QAM or 64-QAM, and any one, two or all four of the antennas. "
        f"Rate only is QPSK on all four. Each choice is tested by decoding {frames} frames; the "
        "genie decodes its way down from the most efficient mode.",
        run.figure("modes", figure, "Throughput, and the antennas that the selector used."),
        table,
    ]


def harvested(run: Run, channels: LabelledChannels) -> list[Block]:
    scenario = RelayScenario()
    harvester, relay = cosim.build_harvester(scenario, run.runner), scenario.relay_link()
    run.warnings += harvester_warnings(scenario, harvester)
    run.settings["scenario"] = scenario.keys_in_force()
    input_dbm = np.arange(-26, 0.1, 0.5)
    strategies: dict[str, ArrayLike] = {
        "Genie": channels.best_rates(_HOP_SNR_DB),
        "Shipped selector": RateSelector.pretrained().select(channels.h[:, None], _HOP_SNR_DB),
        "Fixed rate 9/10": 9 / 10,
        **FIXED,
    }
    figure, (axes,) = new_figure()
    frames = []
    for name, rates in strategies.items():
        delivered = channels.delivered(rates, _HOP_SNR_DB)
        efficiency = channels.modem.bits_per_use * delivered.mean(axis=0)
        curve = harvested_throughput_bps_hz(relay, harvester, input_dbm, _HOP_SNR_DB, efficiency)
        axes.plot(input_dbm, curve, label=name, **style(name))
        frames.append(
            pd.DataFrame({"strategy": name, "input_dbm": input_dbm, "throughput_bps_hz": curve})
        )
    run.csv("harvested.csv", pd.concat(frames))
    axes.set(xlabel="Input RF power (dBm)", ylabel="Throughput (bit/s/Hz)", ylim=(0, 1.5))
    axes.legend(loc="upper left", ncols=2)
    return [
        f"The relay of the default scenario harvests with {harvester.name} for "
        f"{relay.harvest_fraction:.0%} of a block, and spends that energy on the far user alone, "
        f"over these Rayleigh matrices and a path loss of {relay.far.path_loss_db:g} dB. Its "
        "power, and so the rate, changes with each block's harvest. The relay's own circuits "
        "draw nothing, and the channel is fed back at no cost. Throughput is over the whole "
        "block.",
        run.figure("harvested", figure, "Throughput against the mean RF power at the relay."),
    ]
