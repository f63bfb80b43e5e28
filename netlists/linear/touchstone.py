"""Touchstone files, versions 1 and 2, with any port count.

scikit-rf reads the rows. The option line and the change to 50 ohm are done here, since it takes
the options by position, and scales normalised admittances as if they were impedances.
"""

import io
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from netlists.errors import InputError
from netlists.linear.sampled import Sampled
from netlists.linear.scattering import Matrices, from_states
from netlists.text import read_text

_CHOICES = {
    "unit": ("ghz", "mhz", "khz", "hz"),
    "parameter": ("s", "y", "z", "g", "h"),
    "format": ("ma", "db", "ri"),
}
_WAVES = re.compile(r"uses the (power|pseudo|travell?ing)[ -](?:wave )?definition", re.I)


@dataclass(frozen=True)
class _Options:
    unit: str = "ghz"
    parameter: str = "s"
    format: str = "ma"
    reference_ohm: tuple[complex, ...] = ()


def _options(line: str, path: Path) -> _Options:
    """The words of an option line, which may come in any order, and each be left out."""
    chosen: dict[str, str] = {}
    words, references = line.lower().replace(",", ".").split(), []
    for i, word in enumerate(words):
        kind = next((kind for kind, known in _CHOICES.items() if word in known), None)
        if kind and chosen.setdefault(kind, word) == word:
            continue
        if word in ("r", "ohm", "ohms"):
            continue
        try:
            references.append(complex(word))
        except ValueError:
            references.append(0j)
        if "r" not in words[:i] or not 0 < references[-1].real < np.inf:
            raise InputError(
                f"{path}: `{word}` has no place in the option line, which is like `# MHz S RI R 50`"
            )
    return _Options(**chosen, reference_ohm=tuple(references))


def _plain_row(line: str) -> str:
    """A row of numbers without the commas of a spreadsheet, or of a decimal-comma locale."""
    row, mark, comment = line.replace(";", " ").partition("!")
    if not re.match(r"\s*[-+.\d]", row):
        return line
    is_decimal = "." not in row and all(re.fullmatch(r"[^,]+(,[^,]+)?", w) for w in row.split())
    return row.replace(",", "." if is_decimal else " ") + mark + comment


def _states(kind: str, values: Matrices, z_ohm: np.ndarray) -> tuple[Matrices, Matrices]:
    """Port voltages and currents, for values of a parameter or wave definition against `z_ohm`."""
    unit, z_ohm = np.broadcast_to(np.eye(values.shape[1]), values.shape), z_ohm[:, :, None]
    root = np.sqrt(z_ohm)
    if kind == "power":
        root = np.sqrt(z_ohm.real)
        return (z_ohm.conj() * unit + z_ohm * values) / root, (unit - values) / root
    if kind == "pseudo":
        root = np.abs(z_ohm) / np.sqrt(z_ohm.real)
    if kind not in _CHOICES["parameter"]:
        return (unit + values) * root, (unit - values) * root / z_ohm
    is_voltage = np.array(
        {"z": True, "y": False, "h": [[True], [False]], "g": [[False], [True]]}[kind]
    )
    return np.where(is_voltage, values, unit) * root, np.where(is_voltage, unit, values) / root


def read_touchstone(path: Path) -> Sampled:
    """The S-parameters in a file, referred to 50 ohm, or an `InputError` that says why not."""
    from skrf.io import Touchstone

    text = read_text(path)
    lines = [_plain_row(line).strip() for line in text.replace("\x1a", "").splitlines()]
    first = next((i for i, line in enumerate(lines) if line.startswith("#")), None)
    if first is None:
        raise InputError(f"{path} has no option line, such as `# MHz S RI R 50`, to give its units")
    options = _options(lines[first][1:].partition("!")[0], path)
    references = " ".join(map(str, options.reference_ohm or [50]))
    lines[first] = f"# {options.unit} s {options.format} r {references}"
    plain = re.sub(r"(?im)^!\s*(?=port impedance)", "! ", "\n".join(lines))
    plain = re.sub(r"(?ism)^\[begin information].*?^\[end information]", "", plain)
    stream = io.StringIO(plain)  # Given a path, scikit-rf would choose the encoding itself.
    stream.name = path.name
    try:
        file = Touchstone(stream)
        frequency_hz, values = file.f, file.s
        z_ohm = np.broadcast_to(np.asarray(file.z0, complex), values.shape[:2])
        is_whole = len(values) > 0 and file.frequency_nb in (None, len(values))
    except (ValueError, IndexError, KeyError, TypeError, AttributeError):
        is_whole = False
    if not (is_whole and np.isfinite(values).all() and np.isfinite(frequency_hz).all()):
        raise InputError(
            f"{path} is not a whole Touchstone file: its suffix must give the port count, as .s1p "
            "does, and each frequency needs two numbers for each parameter"
        )
    kind = options.parameter
    if kind in "gh" and file.rank != 2:
        raise InputError(f"{path} holds {kind.upper()}-parameters, which only a two-port has")
    if (file.port_modes != "S").any():
        raise InputError(f"{path} holds mixed-mode parameters; save it single-ended")
    if file.has_hfss_port_impedances:
        differs = options.reference_ohm and not np.allclose(z_ohm, options.reference_ohm)
        if kind != "s" or (differs and "not renormalized" not in text.lower()):
            raise InputError(
                f"{path} leaves open whether its values are referred to its option line or to its "
                "`Port Impedance` comments; export S-parameters renormalised to 50 ohm"
            )
    if not (z_ohm.real > 0).all():
        raise InputError(f"{path} has a reference impedance with no resistance")
    if kind == "s":
        stated = _WAVES.search(text)
        kind = stated[1].lower() if stated else file.s_def or "power"
    elif file.version.startswith("2"):  # Version 2 has ohms and siemens, version 1 ratios.
        z_ohm = np.ones_like(z_ohm)
    try:
        s = from_states(*_states(kind, values, z_ohm))
    except np.linalg.LinAlgError:
        raise InputError(f"{path} describes no passive part") from None
    if frequency_hz.min() < 0:
        raise InputError(f"{path} has a frequency below zero")
    # A sweep in segments repeats their ends, and some instruments sweep downwards.
    rising_hz, rows, place = np.unique(frequency_hz, return_index=True, return_inverse=True)
    if (apart := np.abs(s - s[rows][place]).max(axis=(1, 2)) > 0.05).any():
        raise InputError(
            f"{path} has different values at {frequency_hz[apart][0] / 1e6:g} MHz, as if it held "
            "several sweeps"
        )
    return Sampled(path, rising_hz, s[rows])


def touchstone_text(frequency_hz: ArrayLike, z_ohm: ArrayLike, comment: str = "") -> str:
    """A `.s1p` file of an impedance, referred to 50 ohm."""
    import skrf

    frequency_hz, first = np.unique(frequency_hz, return_index=True)
    z_ohm = np.asarray(z_ohm)[first].reshape(-1, 1, 1)
    frequency = skrf.Frequency.from_f(frequency_hz, unit="Hz")
    network = skrf.Network(frequency=frequency, z=z_ohm, z0=50, name="rectifier")
    network.comments = " ".join(comment.split())
    return network.write_touchstone(return_string=True, skrf_comment=False)
