"""The channels of the study, and the equalisers that meet on each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from cosim.links.equalised_link import EqualisedLink
from learning.equalisers.factory import make_equaliser
from link.channels.amplifier import Rapp
from link.equalisers.channels import IsiChannel
from link.waveforms.modems import Modem
from link.waveforms.pulses import RootRaisedCosine

OPTIMUM = "known channel"
FLANNS = ("flann", "flann legendre", "flann chebyshev")
LINEAR = ("zf", "mmse", "lms", "nlms", "rls", "cma")
LEARNED = ("mlp", "rbf", "svm", "lstm", *FLANNS, "polynomial")
WITH_FEEDBACK = tuple(f"{name} feedback" for name in ("mlp", "rbf", "svm", "lstm"))
SEQUENCE = ("dfe", "mlse", "map", "neural-viterbi")
EVERYONE = (*LINEAR, *SEQUENCE, *LEARNED, OPTIMUM)

# A label is an equaliser's name, then words that each set a parameter.
_WORDS: dict[str, dict[str, Any]] = {
    "feedback": {"feedback": True},
    "tracking": {"track": True},
    "legendre": {"expansion": "legendre"},
    "chebyshev": {"expansion": "chebyshev"},
}
_QUICK: dict[str, dict[str, Any]] = {
    "mlp": {"steps": 1000},
    "lstm": {"steps": 250},
    "rbf": {"centres": 150, "width": 0.5},
    "svm": {"centres": 150, "width": 0.5},
    "neural-viterbi": {"max_branches": 64},
}


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    channel: IsiChannel
    ebn0_db: Sequence[float]
    labels: Sequence[str]
    modulation: str = "qpsk"
    training_symbols: int = 5000
    bits: int = 400_000
    quick: bool = False

    def link(self, label: str, ebn0_db: float, seed: int) -> EqualisedLink:
        name, *words = label.split()
        parameters = dict(_QUICK.get(name, {}) if self.quick else {})
        for word in [] if label == OPTIMUM else words:
            parameters |= _WORDS[word]
        return EqualisedLink(
            modem=Modem(self.modulation),
            ebn0_db=ebn0_db,
            channel=self.channel,
            equaliser=None
            if label == OPTIMUM
            else make_equaliser(name, self.modulation, seed, **parameters),
            training_symbols=self.training_symbols,
            training_seed=seed,
        )


def cases(quick: bool) -> dict[str, Case]:
    pulse, multipath = RootRaisedCosine(), "complex-multipath"
    few = ("lms", "dfe", "mlse", "polynomial", "mlp feedback", "neural-viterbi")
    distorted = IsiChannel(multipath, distortion=(0.2, -0.1))
    amplified = IsiChannel(multipath, pulse, Rapp(0))
    fading = IsiChannel(multipath, rician_k=10, doppler_per_symbol=1e-4)
    trackers = ("lms", "lms tracking", "rls tracking", "dfe", "mlse", "polynomial")
    found = [
        Case("paper", "Complex multipath", IsiChannel(multipath, pulse), range(0, 13, 2), EVERYONE),
        Case(
            "nonlinear",
            "Multipath, then v + 0.2v² − 0.1v³",
            distorted,
            range(0, 22, 3),
            (*EVERYONE, *WITH_FEEDBACK),
        ),
        Case("proakis-a", "Proakis A", IsiChannel("proakis-a"), range(2, 11, 2), few[:-1]),
        Case("proakis-b", "Proakis B", IsiChannel("proakis-b"), range(3, 16, 3), (*few, OPTIMUM)),
        Case("proakis-c", "Proakis C", IsiChannel("proakis-c"), range(4, 21, 4), (*few, OPTIMUM)),
        Case(
            "fading",
            "Fading taps, K = 10, Doppler 1e-4",
            fading,
            range(4, 21, 4),
            trackers,
            training_symbols=500,
            bits=1_000_000,
        ),
        Case("8psk", "8PSK, amplifier at 0 dB back-off", amplified, range(4, 17, 3), few, "8psk"),
        Case(
            "16qam", "16-QAM, amplifier at 0 dB back-off", amplified, range(6, 23, 4), few, "16qam"
        ),
        Case(
            "64qam",
            "64-QAM, amplifier at 3 dB back-off",
            replace(amplified, amplifier=Rapp(3)),
            range(10, 27, 4),
            few,
            "64qam",
        ),
    ]
    if quick:
        cheap = {"neural-viterbi", "mlp feedback"}
        found = [
            replace(
                case,
                ebn0_db=case.ebn0_db[1::2] if index < 2 else case.ebn0_db[::2],
                labels=[x for x in case.labels if x not in (WITH_FEEDBACK if index < 2 else cheap)],
                training_symbols=min(case.training_symbols, 1500),
                bits=60_000,
                quick=True,
            )
            for index, case in enumerate(found)
        ]
    return {case.name: case for case in found}
