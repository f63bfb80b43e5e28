"""Fit the project's BSIM4 cards to the simulated curves of reference devices.

    python scripts/calibrate_cards.py REFERENCE_FOLDER [cmos45_hp cmos45_lp cmos_hv]

The folder holds `ptm_45nm_hp.pm`, `ptm_45nm_lp.pm` and `gf180mcu/sm141064.ngspice`. The references
are only simulated: each fit starts from the process values below and BSIM4's defaults, and sees
terminal currents and 900 MHz admittances alone. The cards are written to `netlists/models`.

Least squares fits about 65 parameters. The drain, gate and body currents are taken at -40, 22.5 and
85 °C, from accumulation to strong inversion, with forward and reverse body bias, diode connection,
GIDL and over-voltage. The admittances fix the capacitances and, at 45 nm, the gate and body
resistances. Model and reference are both BSIM4, so many fitted values land near the reference's.
"""

import argparse
import itertools
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from netlists.spice.session import SpiceError, analyse, run

MODELS = Path(__file__).parents[1] / "netlists" / "models"
FREQUENCY_HZ = 900e6
OPTIONS = ".options reltol=1e-6 abstol=1e-14 gmin=1e-18"

# name: (start, lowest, highest). Names joined by `/` share one value.
Free = dict[str, tuple[float, float, float]]
Geometry = tuple[float, float, int]  # Length, total width, fingers.

CHANNEL: Free = {
    "k1": (0.5, 0.1, 1.5), "k2": (0, -0.1, 0.1), "dvt2": (0, -0.15, 0.1),
    "voff": (-0.1, -0.25, 0), "nfactor": (1.5, 0.3, 3), "minv": (0, -1, 1),
    "ua": (1e-9, -1e-9, 4e-9), "ub": (1e-18, 0, 8e-18), "uc": (0, -1e-10, 4e-10),
    "vsat": (1.2e5, 4e4, 4e5), "a0": (1, 0, 2.5), "ags": (0.05, 0, 1), "keta": (0, -0.1, 0.1),
    "pclm": (0.1, 0.005, 3), "pdiblc2": (0.002, 1e-5, 0.05),
    "kt1": (-0.2, -0.6, 0), "kt2": (0, -0.1, 0.1), "ute": (-1.5, -2.5, -0.5),
    "ua1": (2e-9, -2e-9, 8e-9), "ub1": (0, -8e-18, 1.2e-17), "at": (3e4, -1e5, 1.5e5),
    "njs": (1.02, 0.9, 1.2), "beta0": (30, 15, 80),
}  # fmt: skip
THIN_CHANNEL: Free = CHANNEL | {
    "vth0": (0.55, 0.2, 0.9), "u0": (0.035, 0.005, 0.08), "rdsw": (180, 50, 400),
    "lint": (2e-9, -3e-9, 6e-9), "dvt0": (1.2, 0.1, 5), "dvt1": (1.6, 0.3, 4),
    "eta0": (0.01, 1e-3, 0.2), "dsub": (0.15, 0.02, 1), "pdiblc1": (0.003, 1e-5, 0.5),
    "pscbe2": (1e-7, 1e-9, 1e-5), "pdits": (0.03, 1e-3, 3), "fprout": (0.1, 1e-3, 1),
    "alpha0": (0.03, 1e-4, 10),
    "jss": (3e-4, 1e-6, 1e-2), "jswgs": (5e-11, 1e-13, 1e-8),
    "agidl": (1e-4, 1e-7, 1e-2), "bgidl": (2.3e9, 1e9, 4e9),
    "aigc": (0.0136, 0.006, 0.03), "bigc": (0.0017, 2e-4, 0.005),
    "aigsd": (0.0136, 0.006, 0.03), "bigsd": (0.0017, 2e-4, 0.005),
    "cigc/cigsd": (0.003, 1e-4, 0.1),
    "aigbacc": (0.0136, 0.006, 0.03), "aigbinv": (0.0111, 0.006, 0.03),
}  # fmt: skip
THICK_CHANNEL: Free = CHANNEL | {
    "vth0": (0.75, 0.4, 1.3), "u0": (0.035, 0.005, 0.09), "rdsw": (1500, 100, 9000),
    "lint": (0, -1e-7, 1e-7), "dvt0": (2.2, 0, 10), "dvt1": (0.53, 0.1, 2),
    "lpe0": (5e-8, -1.5e-7, 5e-7), "prwb": (0, -0.2, 1), "prt": (100, -500, 1500),
    "agidl": (1e-15, 1e-19, 1e-12), "lvth0": (0, -0.3, 0.3), "voffl": (0, -5e-8, 5e-8),
    "eta0": (0.02, 0, 0.3), "etab": (-0.02, -0.5, 0),
    "prwg": (0.5, 0, 2), "pdiblc1": (0.1, 1e-3, 3), "alpha1": (5, 1e-2, 300), "dsub": (0.5, 0.1, 2),
    "jss": (1e-6, 1e-8, 1e-4), "jsws": (1e-13, 1e-15, 1e-10), "lu0": (0, -0.01, 0.03),
    "lub": (0, -2e-18, 3e-18), "lvsat": (0, -3e4, 6e4),
}  # fmt: skip
CHARGE: Free = {
    "cgso/cgdo": (1e-10, 1e-11, 5e-10), "cgsl/cgdl": (2e-10, 1e-11, 6e-10),
    "ckappas/ckappad": (0.2, 0.02, 2), "noff": (1.2, 0.5, 3), "voffcv": (0, -0.2, 0.2),
    "acde": (0.8, 0.3, 1.6), "cjs": (8e-4, 1e-4, 2e-3), "mjs": (0.4, 0.1, 0.7),
    "cjsws": (2e-10, 1e-11, 1e-9), "mjsws": (0.3, 0, 0.6), "cjswgs": (3e-10, 1e-11, 1e-9),
    "cjswgd": (3e-10, 1e-11, 1e-9), "mjswgs/mjswgd": (0.3, 0.05, 0.7),
    "pbs/pbsws/pbswgs/pbswgd": (0.85, 0.5, 1.2), "tpb/tpbsw/tpbswg": (2e-3, 0, 6e-3),
    "tcj/tcjsw/tcjswg": (8e-4, 0, 3e-3),
}  # fmt: skip
THIN_CHARGE: Free = CHARGE | {
    "dlc": (2e-9, -4e-9, 8e-9), "rshg": (1, 0.05, 10), "rbpb": (20, 1, 100),
    "rbdb/rbsb/rbpd/rbps": (30, 1, 200),
}  # fmt: skip
THICK_CHARGE: Free = CHARGE | {"dlc": (3e-8, -1e-7, 1.5e-7), "moin": (15, 5, 25)}
THIN = (
    "igcmod=1 igbmod=1 rgatemod=1 rbodymod=1 xj=15n ngate=1e23 nsd=2e20 rsh=6 wint=4n k3=0 "
    "cdsc=0 lpe0=0 etab=0 prwg=0 ijthsfwd=0.01 cgidl=1e-3 cgbo=3e-11 jsws=1e-11 "
    "pscbe1=9e8 pigcd=1 bigbacc=2.5e-3 cigbacc=3e-3 bigbinv=3e-3 cigbinv=3e-3"
)


@dataclass(frozen=True)
class Process:
    """What is assumed about a process, and where its reference lies."""

    suffix: str
    title: str
    reference: str
    supply_v: float
    fixed: str
    lengths_m: dict[str, tuple[float, float, float]]
    oxide_m: dict[str, float]
    channel: dict[str, str]

    @property
    def thick(self) -> bool:
        return self.supply_v > 2

    def geometries(self, kind: str) -> list[Geometry]:
        short, middle, long = self.lengths_m[kind]
        if self.thick:
            return [(short, 100e-6, 5), (middle, 20e-6, 1), (long, 20e-6, 2)]
        return [(short, 20e-6, 10), (short, 20e-6, 1), (middle, 1e-6, 1), (long, 8e-6, 2)]


_NODE_45 = dict.fromkeys(("nmos", "pmos"), (45e-9, 65e-9, 180e-9))
_DOPING_45 = {"nmos": "ndep=3e18", "pmos": "ndep=2.5e18"}
PTM_CREDIT = (
    "* They are close to that card of the Predictive Technology Model (PTM). Please cite",
    "* W. Zhao and Y. Cao, IEEE Trans. Electron Devices 53(11), 2006, doi:10.1109/TED.2006.884077.",
)
PROCESSES = {
    "cmos45_hp": Process(
        "hp", "45 nm high-performance CMOS, 1.0 V", "ptm_45nm_hp.pm", 1.0,
        f"{THIN} xl=-20n dtox=0.3n", _NODE_45, {"nmos": 1.25e-9, "pmos": 1.3e-9}, _DOPING_45,
    ),
    "cmos45_lp": Process(
        "lp", "45 nm low-leakage CMOS, 1.1 V", "ptm_45nm_lp.pm", 1.1,
        f"{THIN} dtox=0.3n", _NODE_45, {"nmos": 1.8e-9, "pmos": 1.8e-9}, _DOPING_45,
    ),
    "cmos_hv": Process(
        "hv", "Thick-oxide CMOS, 6 V", "gf180mcu/sm141064.ngspice", 6.0,
        "xj=150n ngate=5e19 pscbe2=1e-9 rsh=7 k3=0 bvs=11 cgbo=0 bgidl=1e5 egidl=0.02",
        {"nmos": (0.7e-6, 1e-6, 2e-6), "pmos": (0.5e-6, 0.7e-6, 1.5e-6)},
        {"nmos": 15.3e-9, "pmos": 15.5e-9}, {"nmos": "ndep=1.8e17", "pmos": "ndep=1.8e17 xpart=1"},
    ),
}  # fmt: skip


def reference_card(folder: Path, process: Process, kind: str) -> list[str]:
    """The reference device as a model named `device`: typical corner, no mismatch."""
    text = re.sub(r"(?m)^\s*\*.*\n", "", (folder / process.reference).read_text("latin-1"))
    text = re.sub(r"\n\s*\+", " ", text)
    name = rf"{kind}_6p0\.0" if process.thick else kind
    body = re.findall(rf"(?im)^\.model\s+{name}\s+(.*)", text)[0]
    body = re.sub(r"noi[abc]\s*=\s*'[^']*'", "", body)
    typical = "".join(re.findall(r"(?ims)^\.lib typical.*?^\s*\.endl", text))
    corner = re.findall(rf"({kind}_6p0_\w+)\s*=\s*(\S+)", typical)
    return [*(f".param {key}={value}" for key, value in corner), f".model device {body}"]


def _instance(name: str, nodes: str, geometry: Geometry) -> str:
    length, width, fingers = geometry
    # Diffusions of unequal proportions tell area from perimeter.
    reach = length * (2 if fingers > 1 else 6)
    area, edge = width * reach, width * (1.05 if fingers > 1 else 2) + 2 * reach
    return (
        f"m{name} {nodes} device l={length} w={width} nf={fingers} "
        f"ad={area} as={area} pd={edge} ps={edge}"
    )


def _dc_biases(process: Process) -> np.ndarray:
    """Rows of gate, drain and body voltage against the source, for an n-channel device."""
    if process.thick:
        gates = [0, 0.4, 0.55, 0.7, 0.85, 1, 1.3, 2, 3, 4, 5, 6]
        rows = list(itertools.product(gates, [0.1, 1, 6], [0]))
        rows += itertools.product([1.2, 1.6, 3, 5], [0.1, 3], [-2, 0.3])
        rows += [(0, 0, body) for body in (0.5, 0.6, 0.7, 0.8)]
    else:
        gates = [-0.2, 0, 0.15, 0.3, 0.4, 0.5, 0.6, 0.75, process.supply_v]
        rows = list(itertools.product(gates, [0.05, 0.4, process.supply_v], [0]))
        rows += itertools.product([0, 0.3, 0.5, 0.8], [0.1, 0.9], [-0.8, -0.4, 0.4])
        rows += [(v, v, v) for v in (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)]
        rows += [(0, v, 0) for v in (0.2, 0.7, 1.3, 1.6)]
        rows += [(-0.5, 1, 0), (-0.9, 0.9, 0), (-1, 0, 0), (1.3, 0, 0), (0.6, 1.6, 0)]
        rows += [(0, 0, body) for body in (0.5, 0.65, 0.8)]
    return np.array(rows, dtype=float)


def currents(card: list[str], process: Process, kind: str) -> np.ndarray:
    """Weighted logarithms of the drain, gate and body currents at -40, 22.5 and 85 C."""
    biases = _dc_biases(process) * (1 if kind == "nmos" else -1)
    deck, names = [*card, OPTIONS, "vi i 0 0"], []
    for node, column in zip("gdb", biases.T, strict=True):
        table = ",".join(f"{i - 0.25},{v},{i + 0.25},{v}" for i, v in enumerate(column))
        deck.append(f"b{node} {node} 0 v=pwl(v(i),{table})")
    for n, geometry in enumerate(process.geometries(kind)):
        deck += [f"v{node}{n} {node} {node}{n} 0" for node in "dgb"]
        deck.append(_instance(str(n), f"d{n} g{n} 0 b{n}", geometry))
        names += [f"v{node}{n}#branch" for node in "dgb"]
    found = analyse(deck, f"dc vi 0 {len(biases) - 1} 1 temp -40 85 62.5", names)
    amps = np.array([found[name] for name in names]).reshape(-1, 3, 3, len(biases))
    terminal = np.array([1, 0.2, 0.2])[:, None, None]
    temperature = np.array([0.5, 1, 0.5])[:, None]
    # Conduction must be right within per cents, and leakage within a factor.
    logarithm = np.arcsinh(amps / 2e-12) + 1.5 * np.arcsinh(amps / 2e-6)
    return (logarithm * terminal * temperature).ravel()


def admittances(card: list[str], process: Process, kind: str) -> np.ndarray:
    """Weighted capacitances, and the losses in series with them, at 27 and 85 C."""
    top = process.supply_v
    biases = [(g, 0, 0) for g in (-top, -0.3, 0, 0.3, 0.5, 0.7, top)]
    biases += [(0, top, 0), (0, top / 2, 0), (top, top, 0), (0.4, 0.4, 0.4), (0, 0, -0.8)]
    if process.thick:  # A switch's gate is off or fully on.
        biases = [(g, d, 0) for g, d in [(-top, 0), (0, 0), (0, 1), (0, 3), (0, top), (top, 0)]]
        biases += [(2, 0, 0), (4, 0, 0), (2, top, 0), (top, top, 0), (0, 0, -3)]
    sign = 1 if kind == "nmos" else -1
    geometries = process.geometries(kind)
    deck, names, scales, lossy = [*card, OPTIONS], [], [], []
    cases = itertools.product(geometries[:2] + geometries[3:], biases, "gdb")
    for n, (geometry, bias, driven) in enumerate(cases):
        if driven != "g" and bias[0] not in (0, 0.4):
            continue
        for node, volts in zip("gdb", bias, strict=True):
            deck.append(f"v{node}{n} {node}{n} 0 {sign * volts} ac {int(node == driven)}")
            names.append(f"v{node}{n}#branch")
            scales.append(geometry[1] * 2e-10 * 2 * np.pi * FREQUENCY_HZ)
            lossy.append(node == driven != "d")
        deck.append(_instance(str(n), f"d{n} g{n} 0 b{n}", geometry))
    sweep = f"ac lin 1 {FREQUENCY_HZ} {FREQUENCY_HZ}"
    outputs = run(deck, [sweep, "option temp=85", sweep], names)
    y = np.array([[outputs[i].vectors[name][0] for name in names] for i in (1, 3)]) / scales
    losses = 0.3 * np.arcsinh(y.real[:, lossy] / 3e-3)
    return np.concatenate([3 * np.arcsinh(y.imag).ravel(), losses.ravel()])


def statement(name: str, process: Process, kind: str, values: dict[str, float]) -> str:
    """A `.model` statement on one line."""
    oxide, rating = process.oxide_m[kind], 1.1 * process.supply_v
    signed = values | {"vth0": values["vth0"] * (1 if kind == "nmos" else -1)}
    fitted = " ".join(
        f"{key}={value:.6g}" for keys, value in signed.items() for key in keys.split("/")
    )
    return (
        f".model {name} {kind} level=54 version=4.8 vgs_max={rating:.3g} vgd_max={rating:.3g} "
        f"vds_max={rating:.3g} toxe={oxide} toxm={oxide} toxref={oxide} "
        f"{process.channel[kind]} {process.fixed} {fitted}"
    )


def _fit(
    curves: Callable[[dict[str, float]], np.ndarray],
    target: np.ndarray,
    free: Free,
    values: dict[str, float],
    steps: int,
) -> dict[str, float]:
    table = np.array([(values[name], *limits) for name, limits in free.items()])
    logarithmic = (table[:, 2] > 0) & (table[:, 3] > 50 * table[:, 2])
    table[logarithmic] = np.log(table[logarithmic])
    now, start, low, high = table.T

    def decode(x: np.ndarray) -> dict[str, float]:
        numbers = low + (x - 1) * (high - low)
        numbers[logarithmic] = np.exp(numbers[logarithmic])
        return values | dict(zip(free, numbers, strict=True))

    def residuals(x: np.ndarray) -> np.ndarray:
        try:
            misfit = curves(decode(x)) - target
        except SpiceError:
            misfit = np.full_like(target, 100)
        # A weak pull to the starting values settles what the curves leave open.
        return np.concatenate([misfit, 0.1 * (x - 1 - (start - low) / (high - low))])

    x = np.clip(1 + (now - low) / (high - low), 1.001, 1.999)
    fit = least_squares(
        residuals, x, bounds=(1, 2), diff_step=5e-4, loss="soft_l1", f_scale=0.3,
        max_nfev=steps, ftol=2e-3,
    )  # fmt: skip
    print(f"  {len(free)} parameters, weighted RMS misfit {np.sqrt(np.mean(fit.fun**2)):.4f}")
    return decode(fit.x)


def calibrate(folder: Path, process: Process, kind: str) -> str:
    """The fitted statement of one device: currents first, then charges."""
    channel, charge = (
        (THICK_CHANNEL, THICK_CHARGE) if process.thick else (THIN_CHANNEL, THIN_CHARGE)
    )
    reference = reference_card(folder, process, kind)
    values = {name: limits[0] for name, limits in (channel | charge).items()}
    for measure, free, steps in [
        (admittances, charge, 4), (currents, channel, 50), (admittances, charge, 15),
    ]:  # fmt: skip

        def curves(trial: dict[str, float], measure: Callable = measure) -> np.ndarray:
            return measure([statement("device", process, kind, trial)], process, kind)

        values = _fit(curves, measure(reference, process, kind), free, values, steps)
    return statement(f"{kind}_{process.suffix}", process, kind, values)


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit the project's BSIM4 cards.")
    parser.add_argument("folder", type=Path, help="the folder of reference cards")
    parser.add_argument("cards", nargs="*", help=f"any of {', '.join(PROCESSES)}; all by default")
    arguments = parser.parse_args()
    for name in arguments.cards or PROCESSES:
        process = PROCESSES[name]
        lines = [
            f"* {process.title}: BSIM4 cards of swipt-cosim.",
            f"* Fitted to the simulated curves of {process.reference} by",
            "* scripts/calibrate_cards.py. They describe no foundry's process: see docs/models.md.",
            *(PTM_CREDIT if process.reference.startswith("ptm") else ()),
        ]
        for kind in ("nmos", "pmos"):
            print(name, kind, flush=True)
            shortest, _, longest = process.lengths_m[kind]
            lines += ["", f"* Fitted for lengths of {shortest * 1e9:g} to {longest * 1e9:g} nm."]
            card = calibrate(arguments.folder, process, kind)
            lines += textwrap.wrap(card, 96, subsequent_indent="+ ", break_on_hyphens=False)
        (MODELS / f"{name}.lib").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
