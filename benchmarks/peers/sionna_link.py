"""W2 and W3 in Sionna. The argument is "frequency", "time" or "fading"."""

import json
import sys
from importlib.metadata import version

import numpy as np
import torch
from sionna.phy import channel, mapping, mimo, ofdm
from sionna.phy.channel.tr38901 import TDL
from timing import at_best_batch

PART, NOISE = sys.argv[1], 0.01
torch.set_num_threads(1)
torch.set_grad_enabled(False)


def tdl(antennas):
    return TDL("A", 300e-9, 3.5e9, min_speed=30.0, num_rx_ant=antennas, num_tx_ant=antennas)


def fading():
    model = tdl(1)

    def power(batch):
        return float(model(batch, 1024, 350.2 / 0.01)[0][..., 0].abs().square().mean() * 23)

    row = at_best_batch(power, 23 * 1024, [1, 2, 4, 8, 16])
    row["peer_mean_power"] = row.pop("peer_figure")
    return row


def mimo_ofdm():
    grid = ofdm.ResourceGrid(
        num_ofdm_symbols=10,
        fft_size=256,
        subcarrier_spacing=15e3,
        num_tx=1,
        num_streams_per_tx=2,
        cyclic_prefix_length=30,
        pilot_pattern="kronecker",
        pilot_ofdm_symbol_indices=[2, 7],
    )
    source, mapper, fill = (
        mapping.BinarySource(),
        mapping.Mapper("qam", 4),
        ofdm.ResourceGridMapper(grid),
    )
    estimator = ofdm.LSChannelEstimator(grid, interpolation_type="lin")
    equaliser = ofdm.LMMSEEqualizer(grid, mimo.StreamManagement(np.array([[1]]), 2))
    demapper = mapping.Demapper("maxlog", "qam", 4, hard_out=True)
    if PART == "frequency":
        through = channel.OFDMChannel(tdl(2), grid)
    else:
        modulator, demodulator = ofdm.OFDMModulator(30), ofdm.OFDMDemodulator(256, -6, 30)
        taps = channel.TimeChannel(
            tdl(2), grid.bandwidth, grid.num_time_samples, l_min=-6, l_max=18
        )

        def through(frames, noise):
            return demodulator(taps(modulator(frames), noise))

    def error_rate(batch):
        bits = source([batch, 1, 2, 8 * 256 * 4])
        received = through(fill(mapper(bits)), NOISE)
        symbols, spread = equaliser(received, *estimator(received, NOISE), NOISE)
        return float((demapper(symbols, spread) != bits).float().mean())

    row = at_best_batch(error_rate, 16384, [1, 2, 4, 8, 16, 32, 64])
    row["peer_ber"] = row.pop("peer_figure")
    return row


row = fading() if PART == "fading" else mimo_ofdm()
print(json.dumps({"peer": f"Sionna {version('sionna-no-rt')}", **row}))
