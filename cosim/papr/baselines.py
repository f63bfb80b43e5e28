"""The classical schemes, and the tuning that makes the best of them a fair rival."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from cosim.papr.comparison import CCDF, SNR_DB
from cosim.runner import Runner
from link.fading.rician import Rician
from link.papr.clipping import Clipped, ToneReservation
from link.papr.linear import DftSpread, Ofdm
from link.papr.peaks import exceeded_db, papr_db
from link.papr.scheme import Scheme
from link.papr.selection import PartialTransmitSequences, SelectedMapping
from link.papr.transmission import Burst
from link.simulation.theory import average_over_fading, awgn_ber
from link.units import from_db
from link.waveforms.modems import QPSK, Modem

OFDM = "Plain OFDM"
_CLIP_RANGE_DB = (-1.0, 3.0)


def classical_schemes(modulation: str = "qpsk", subcarriers: int = 64) -> dict[str, Scheme]:
    """Give plain OFDM and five classical ways of reducing its PAPR, for `cosim.compare_papr`.

    All carry the same bits at the same mean power, and none sends side information.

    Parameters
    ----------
    modulation : str, default "qpsk"
        The constellation, one of `link.MODULATIONS`.
    subcarriers : int, default 64
        The number of subcarriers.

    Returns
    -------
    dict of str to link.Scheme
        The schemes under these names. Their classes in `link.papr` take other settings.

        - "Plain OFDM" (`linear.Ofdm`) has a zero-forcing receiver.
        - "Clipping and filtering" (`clipping.Clipped`) makes 8 rounds at 4 dB. Its receiver is
          linear, and knows each subcarrier's Bussgang gain and distortion.
        - "Selected mapping" (`selection.SelectedMapping`) sends the best of 16 phase patterns. The
          receiver finds the pattern blindly, and wrong guesses count as errors.
        - "Partial transmit sequences" (`selection.PartialTransmitSequences`) rotates 4 blocks by
          thirds of a turn, in all 27 ways, and is also received blindly.
        - "Tone reservation" (`clipping.ToneReservation`) cancels peaks with an eighth of the tones,
          in 16 rounds. As many other tones carry twice the bits.
        - "DFT spreading" (`linear.DftSpread`) has an unbiased MMSE receiver.
    """
    plain = Ofdm(Modem(modulation), subcarriers)
    return {
        OFDM: plain,
        "Clipping and filtering": Clipped(base=plain),
        "Selected mapping": SelectedMapping(base=plain),
        "Partial transmit sequences": PartialTransmitSequences(base=plain),
        "Tone reservation": ToneReservation(base=plain, reserved=max(1, subcarriers // 8)),
        "DFT spreading": DftSpread(plain.modem, subcarriers),
    }


def plain_ber() -> float:
    """Plain QPSK-OFDM's exact BER at 25 dB under Rayleigh fading."""
    return average_over_fading(partial(awgn_ber, QPSK), float(from_db(SNR_DB)), Rician(0))


def _bisect(scheme: Clipped, symbols: int, halvings: int, seed: int) -> tuple[float, Clipped]:
    """The hardest clipping that keeps plain OFDM's BER, and its PAPR."""
    (low, high), best = _CLIP_RANGE_DB, (np.inf, scheme)
    for _ in range(halvings):
        trial, rng = replace(scheme, clip_db=(low + high) / 2), np.random.default_rng([seed, 4])
        burst = Burst.draw(trial, symbols, rng)
        if burst.error_rate(SNR_DB, rng).ber <= plain_ber():
            high, best = trial.clip_db, (exceeded_db(papr_db(burst.subcarriers), CCDF)[0], trial)
        else:
            low = trial.clip_db
    return best


def tuned_clipping(
    iterations: int, runner: Runner, *, symbols: int = 8000, halvings: int = 8, seed: int = 0
) -> Clipped:
    """Clipped DFT-spread QPSK with the lowest PAPR at plain OFDM's BER, on draws of its own.

    The clipping level, the overshoot and the turn by π/4 are searched.
    """
    starts = [
        Clipped(base=DftSpread(turned=turn), iterations=iterations, overshoot=step, levelled=True)
        for turn, step in product((False, True), (1.5, 1.9))
    ]
    search = partial(_bisect, symbols=symbols, halvings=halvings, seed=seed)
    found = runner.map(search, starts, f"Tuning {iterations} rounds of clipping")
    return min(found, key=lambda pair: pair[0])[1]
