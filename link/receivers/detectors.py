"""The detectors by name, and the antennas that each can serve."""

from link.checks import require_choice, require_count
from link.errors import InputError
from link.kernels import Labels, Samples
from link.receivers import mimo
from link.receivers.sphere import maximum_likelihood
from link.waveforms.modems import Modem

_LINEAR = {
    "mrc": mimo.maximal_ratio,
    "selection": mimo.selection,
    "alamouti": mimo.alamouti_combine,
    "zf": mimo.zero_forcing,
    "lmmse": mimo.lmmse,
}
DETECTORS = (*_LINEAR, "ml")
"""The names that a link takes as its `detector`.

They stand for `maximal_ratio` ("mrc"), `selection`, `alamouti_combine` ("alamouti"), `zero_forcing`
("zf"), `lmmse` and `maximum_likelihood` ("ml").
"""
_SENDERS = {"mrc": 1, "selection": 1, "alamouti": 2}


def check_detector(detector: str, tx_antennas: int, rx_antennas: int) -> None:
    """Refuse a detector that cannot serve these antennas."""
    require_choice(DETECTORS, detector=detector)
    require_count(8, tx_antennas=tx_antennas, rx_antennas=rx_antennas)
    if _SENDERS.get(detector, tx_antennas) != tx_antennas:
        raise InputError(f"{detector} needs tx_antennas = {_SENDERS[detector]}, got {tx_antennas}")
    if detector == "zf" and rx_antennas < tx_antennas:
        raise InputError("zf needs at least as many receive as transmit antennas")


def detect(
    detector: str, channel: Samples, received: Samples, noise: float, modem: Modem
) -> Labels:
    """Labels (..., streams, n) by one of `DETECTORS`."""
    if detector == "ml" and channel.shape[-2] > 1:
        return maximum_likelihood(channel, received, modem)
    return modem.decide(_LINEAR.get(detector, mimo.maximal_ratio)(channel, received, noise).symbols)
