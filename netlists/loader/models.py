"""`.model` cards of any dialect, as cards that mean the same in every version of ngspice."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from netlists.errors import InputError
from netlists.loader.expressions import Expression, Reading, formula, parse
from netlists.loader.statements import Statement
from netlists.syntax import GROUP, assignment_pairs, split_model

VERILOG_A = (
    "is a Verilog-A device. It would need its model compiled by OpenVAF and loaded as an OSDI "
    "library, and a netlist here never loads code; use a BSIM card of the same process"
)
UNJOINED = "(this line has no `+`, so it does not continue the one above)"
"""Ends a card that is followed by a line of loose parameters."""
KINDS_OF = {
    "d": {"d"}, "m": {"nmos", "pmos", "vdmos"}, "q": {"npn", "pnp"}, "j": {"njf", "pjf"},
    "z": {"nmf", "pmf", "nhfet", "phfet"}, "r": {"r"}, "c": {"c"}, "l": {"l"}, "s": {"sw"},
    "w": {"csw"}, "o": {"ltra"}, "u": {"urc"}, "y": {"txl"},
}  # fmt: skip
"""The types of model that each kind of element takes."""
CATALOGUE = {"mfg", "pn", "type", "tol", "pwr", "irms", "ipk", "iave", "vpk", "diss"}
"""Catalogue entries and ratings, which leave the circuit's behaviour alone."""

_PSPICE_KINDS = {"res": "r", "cap": "c", "ind": "l", "lpnp": "pnp"}
_RATINGS = {"vdmos": {"vds", "ron", "qg"}, "npn": {"vceo", "icrating"}, "pnp": {"vceo", "icrating"}}
_IDEAL_DIODE = re.compile(r"\b(ron|roff|vfwd|vrev|rrev|(rev)?epsilon|(rev)?ilimit)=")
_TOLERANCE = re.compile(r"\b(dev|lot)(/\w+)*[ =][\d.]+%?|\bnoiseless\b")
_FLAGS = {"vdmos": {"nchan", "pchan"}, "ltra": {"nocontrol", "steplimit", "nosteplimit"}}
_ALIASES = {
    "d": {
        "js": "is", "isw": "jsw", "tref": "tnom", "t_measured": "tnom", "trs1": "trs", "cj0": "cjo",
        "cj": "cjo", "pb": "vj", "mj": "m", "cjp": "cjsw", "vjsw": "php", "ik": "ikf", "ctc": "cta",
        "tvj": "tpb", "ib": "ibv", "vb": "bv", "vrb": "bv", "var": "bv", "nz": "nbv",
        "pt": "xti",
    },
    "r": {"tref": "tnom", "t_measured": "tnom", "tc1r": "tc1", "tc2r": "tc2", "res": "r"},
    "c": {"tref": "tnom", "t_measured": "tnom"},
    "l": {"tref": "tnom", "t_measured": "tnom"},
}  # fmt: skip
# What ngspice 39 knows. Later versions know more, so the rest never reaches any of them.
_KNOWN = {
    "d": "level is jsw tnom rs trs trs2 n ns tt ttt1 ttt2 cjo vj m tm1 tm2 cjsw php mjsw ikf ikr "
    "nbv area pj tlev tlevc eg xti cta ctp tpb tphp jtun jtunsw ntun xtitun keg fc fcs bv ibv tcv "
    "isr nr fv_max bv_max id_max te_max pd_max lm lp wm wp xom xoi xm xp",
    "r": "rsh narrow dw short dlr tc1 tc2 tce defw w l tnom r bv_max",
    "c": "cap cj cox cjsw capsw defw w defl l narrow short del tc1 tc2 tnom di thick bv_max",
    "l": "ind tc1 tc2 tnom csect dia length nt mu",
    "sw": "vt vh ron roff",
    "csw": "it ih ron roff",
}
# Noise, self-heating without a thermal pin, and terms that only shape a current that is absent.
_INERT = {
    "kf",
    "af",
    "ffe",
    "lf",
    "wf",
    "ef",
    "noise",
    "isnoisy",
    "rth0",
    "cth0",
    "nbvl",
    "gap1",
    "gap2",
}
_AMPERES = re.compile(r"i(?!s$|sr$|se$|sc$)\w*|jtun\w*")
# ngspice 40 changed these defaults to those of one power transistor.
_VDMOS_DEFAULTS = {"kp": 1.0, "vto": 0.0, "cjo": 0.0, "cgdmin": 0.0, "cgdmax": 0.0, "cgs": 0.0}
_MOS_LEVELS = {1, 2, 3, 6, 8, 9, 10, 14, 49, 54, 55, 56, 57, 58, 68, 73}
_SIDES = ("lmin", "lmax", "wmin", "wmax")
# A recombination current under this cannot be told from the solver's own leakage.
_NEGLIGIBLE_ISR_A = 1e-15


@dataclass(frozen=True)
class Contents:
    """A card's parameters, sorted by who acts on them."""

    kind: str
    values: dict[str, Expression]
    """Those that go to ngspice."""
    words: tuple[str, ...] = ()
    """Flags, and a version, which is no number."""
    for_parts: dict[str, Expression] = field(default_factory=dict)
    """Those that ngspice would not act on, and that each part applies for itself."""
    warnings: tuple[str, ...] = ()


@dataclass(eq=False)
class Card:
    """One `.model` statement. A PDK has thousands, so it is read only if a part uses it."""

    statement: Statement
    reading: Reading
    parent_of: Callable[[str], "Card"]
    """The card of a name, for `ako:`."""

    @cached_property
    def name(self) -> str:
        return self.statement.text.split()[1]

    @cached_property
    def bounds(self) -> list[Expression]:
        """The lengths and widths that a bin covers, read without the rest of its card."""
        values = dict(re.findall(rf" ([lw]m(?:in|ax))=({GROUP}|[^ ,)]+)", self.statement.text))
        with self.statement.blamed():
            if missing := [side for side in _SIDES if side not in values]:
                raise InputError(f"the bin {self.name.upper()} has no {missing[0].upper()}")
            return [parse(values[side], self.reading) for side in _SIDES]

    def written(self, heirs: int = 0) -> tuple[str, str, list[tuple[str, str]]]:
        """The type, the flags and the parameters, with those of an `ako:` parent in front."""
        if self.statement.text.endswith(UNJOINED):
            raise InputError(UNJOINED[1:-1])
        text = _TOLERANCE.sub("", self.statement.text)
        heir = re.fullmatch(r"\.model \S+ ako: ?([^ (]+) ?(?:[a-z]+\b(?!=))? ?(.*)", text)
        _, kind, rest = split_model(f".model heir kind {heir[2]}" if heir else text)
        flags, pairs = assignment_pairs(rest)
        if not heir:
            return kind, flags, pairs
        if heirs > 20:
            raise InputError(f"the model {self.name.upper()} inherits from itself")
        kind, more, inherited = self.parent_of(heir[1]).written(heirs + 1)
        aliases = _ALIASES.get(_PSPICE_KINDS.get(kind, kind), {})
        own = {aliases.get(name, name) for name, _ in pairs}
        kept = [pair for pair in inherited if aliases.get(pair[0], pair[0]) not in own]
        return kind, f"{more} {flags}", kept + pairs

    @cached_property
    def contents(self) -> Contents:
        with self.statement.blamed():
            return _read(self.name.upper(), *self.written(), self.reading)


def _read(
    name: str, written_kind: str, flags: str, pairs: Sequence[tuple[str, str]], reading: Reading
) -> Contents:
    kind = _PSPICE_KINDS.get(written_kind, written_kind)
    if re.fullmatch(r"\w*va|psp\w*|bsim\w+|r[23]_cmc|mosvar|hicum\w*|ekv\w*|diode_cmc", kind):
        raise InputError(f"the model {name} ({kind}) {VERILOG_A}")
    if not any(kind in kinds for kinds in KINDS_OF.values()):
        raise InputError(f"the model {name} is of the type `{kind}`, which is not supported")
    words = tuple(flags.replace(",", " ").split())
    if stray := set(words) - _FLAGS.get(kind, set()):
        raise InputError(f"the model {name} has a stray `{min(stray)}`; write NAME=VALUE")
    if kind == "d" and (ideal := _IDEAL_DIODE.search(" ".join(f"{n}=" for n, _ in pairs))):
        raise InputError(
            f"{name} is an LTspice ideal diode ({ideal[1].capitalize()}=), which ngspice "
            "would run as something else; use a junction model with IS, N, RS and CJO"
        )
    # On a MOSFET or a bipolar transistor some of the catalogue's names are real parameters.
    dropped = CATALOGUE if kind in _KNOWN else {"mfg", "pn"} | _RATINGS.get(kind, set())
    values: dict[str, Expression] = {}
    warnings = []
    for key, text in pairs:
        key = _ALIASES.get(kind, {}).get(key, key)
        if key == "version":
            if not re.fullmatch(r"[\d.]+", version := text.strip("\"'")):
                raise InputError(f"the version of {name} must be a number, such as 4.5")
            words += (f"version={version}",)
        elif key not in dropped:
            unit = "atto" if key.startswith("c") else "ampere" if _AMPERES.fullmatch(key) else ""
            value = parse(text, replace(reading, bare_a=unit) if "a" in text else reading)  # type: ignore[arg-type]
            if values.setdefault(key, value) != value and len(pairs) < 100:
                warnings.append(f"{key.upper()} is given twice in {name}, and the last one counts")
            values[key] = value
    for_parts: dict[str, Expression] = {}
    if written_kind in ("res", "cap", "ind"):  # PSpice's factor on each part's value.
        for_parts["factor"] = values.pop(kind, 1.0)
    if kind == "d":
        _mend_diode(name, values, for_parts, warnings)
        if 0 < _constant(values, "ikf") < 1 and "ikf" in dict(pairs):  # HSPICE calls its own IK.
            warnings.append(
                f"IKF of {name} follows ngspice, whose knee is softer than PSpice's and LTspice's: "
                "9 % less current at IKF/100"
            )
    elif kind in ("nmos", "pmos"):
        _mend_mosfet(name, values, for_parts)
    elif kind == "vdmos":
        values = _VDMOS_DEFAULTS | {"vto" if key == "vth0" else key: v for key, v in values.items()}
    elif kind in ("sw", "csw") and _constant(values, "vh" if kind == "sw" else "ih") < 0:
        raise InputError(f"{name} has a negative hysteresis, a smooth switch that ngspice lacks")
    if kind in _KNOWN:
        known = _KNOWN[kind].split()
        unknown = [k for k, v in values.items() if k not in known and k not in _INERT and v != 0]
        # A PDK's cards carry terms for other simulators; a vendor's card has few, and needs them.
        is_pdks = values.get("level") == 3 or values.keys() & {"rsh", "cox", "cj"}
        if unknown:
            warnings.append(unknown_parameters(name, unknown, is_spare=bool(is_pdks)))
        values = {key: value for key, value in values.items() if key in known}
    return Contents(kind, values, words, for_parts, tuple(warnings))


def unknown_parameters(model: str, names: Sequence[str], *, is_spare: bool) -> str:
    """The warning for parameters that ngspice would skip. Unless they are spares, it is raised."""
    cause = f"ngspice does not know {', '.join(names).upper()} in the model {model.upper()}"
    if not is_spare:
        raise InputError(f"{cause}; correct it, or remove it if it does not matter")
    return f"{cause}, and ignores it"


def _constant(values: dict[str, Expression], key: str, default: float = 0.0) -> float:
    return value if isinstance(value := values.get(key, default), float) else default


def _mend_diode(
    name: str, values: dict[str, Expression], for_parts: dict[str, Expression], warnings: list[str]
) -> None:
    if values.get("level", 1) not in (1, 3):
        raise InputError(f"the diode {name} needs LEVEL 1 or 3")
    if values.get("tlev") == 2:  # Only later versions of ngspice have that law.
        values["tlev"] = 1.0
        warnings.append(f"{name} has TLEV=2, and away from TNOM its currents follow TLEV=1's law")
    # Zero says that there is none, in Qucs and in PDKs.
    for key in [key for key in ("bv", "isr", "ikf", "ikr", "tbv1") if values.get(key) == 0]:
        del values[key]
    if "tbv1" in values:  # PSpice's relative coefficient of the breakdown voltage.
        values |= {"tlev": 1.0, "tcv": ("*", -1.0, values.pop("tbv1"))}
    if "vj" in values and _constant(values, "vj", 9) * _constant(values, "fc", 0.5) > 0.9:
        # ngspice lowers VJ until FC·VJ is 1 V. No junction gets that far, so FC gives way instead.
        values["fc"] = formula(
            "fc<1?min(fc,0.9/vj):fc", "fc vj", values.get("fc", 0.5), values["vj"]
        )
    if "isr" not in values:
        return
    values.setdefault("nr", 2.0)  # The default of all but ngspice 39.
    if _constant(values, "isr", 1.0) > _NEGLIGIBLE_ISR_A:
        for_parts |= {
            key: values.pop(key) for key in ("isr", "nr", "rs", "trs", "trs2") if key in values
        }
        warnings.append(
            f"ISR of {name} also leaks in reverse, as in PSpice and LTspice; plain ngspice leaves "
            "that out, and so gives more at low power"
        )


def _mend_mosfet(
    name: str, values: dict[str, Expression], for_parts: dict[str, Expression]
) -> None:
    level = values.get("level", 1.0)
    if level in (7, 53):  # BSIM3 in PSpice, and in HSPICE.
        level = values["level"] = 8.0
    elif level == 8 and "toxe" in values:  # PSpice's number for BSIM4.
        level = values["level"] = 14.0
    if isinstance(level, float) and level not in _MOS_LEVELS:
        raise InputError(f"the model {name} is of level {level:g}, which ngspice does not share")
    if level in (1, 2, 3):  # PSpice's default size for the parts.
        for_parts |= {key: values.pop(key) for key in ("l", "w") if key in values}
