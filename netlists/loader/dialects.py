"""Statements as LTspice, KiCad, PSpice and vendors write them, turned into plain ngspice.

Only what is listed here reaches ngspice. What cannot be simulated as written is refused.
"""

import itertools
import re
from collections.abc import Container, Iterator

from netlists.errors import InputError
from netlists.loader.statements import Statement
from netlists.loader.syntax import (
    join_assignments,
    plain_numbers,
    split_assignments,
    split_model,
)

CONDITIONALS = (".if", ".elseif", ".else", ".endif")
_KINDS = "rclkdmqjzxbefghvitoswuy"
# The word at which an element's values start, where they are not written as `name=value`.
_VALUES_FROM = dict.fromkeys("rclkvi", 3) | dict.fromkeys("fh", 4) | dict.fromkeys("eg", 5)
_MODEL_KINDS = {
    "d", "nmos", "pmos", "npn", "pnp", "njf", "pjf", "nmf", "pmf", "nhfet", "phfet", "vdmos",
    "r", "c", "l", "sw", "csw", "ltra", "urc", "txl",
}  # fmt: skip
# Catalogue entries and ratings, which leave the circuit's behaviour alone.
_NOT_ELECTRICAL = {"mfg", "pn", "type", "tol", "pwr", "irms", "ipk", "iave", "vpk", "diss"}
_RATINGS = {"vdmos": {"vds", "ron", "qg"}, "npn": {"vceo", "icrating"}, "pnp": {"vceo", "icrating"}}
_IDEAL_DIODE = re.compile(r"\b(ron|roff|vfwd|vrev|rrev|(rev)?epsilon|(rev)?ilimit)\b")
_WAVEFORM = re.compile(r"\b(sine?|pulse|pwl|exp|sffm|am|trnoise|trrandom|wavefile|external)\b")
_RANDOM = re.compile(r"\b(agauss|gauss|aunif|unif|mc|flat) ?\(")
_TOLERANCE = re.compile(r"\b(dev|lot)(/\w+)*[ =][\d.]+%?")
_PSPICE_KINDS = {"res": "r", "cap": "c", "ind": "l"}


def translate(
    statement: Statement, models: Container[str], warnings: list[str], *, clocked: bool = False
) -> list[Statement]:
    """The ngspice statements that mean the same as `statement`."""
    try:
        text = _nominal(statement.text)
        if text != statement.text and not any("random" in warning for warning in warnings):
            warnings.append(f"{statement.place}: random variation is off; values are nominal")
        _check_steady(text, clocked)
        cards = list(_directive(text) if text[0] == "." else _element(text, models))
        for card in cards:
            if odd := re.search(r"[^ -~]|[`\"]", card):
                raise InputError(f"the character {odd[0]!r} has no meaning in a netlist")
    except ValueError as error:
        raise statement.error(error) from None
    return [statement.rewritten(card) for card in cards]


def _check_steady(text: str, clocked: bool) -> None:
    name, *words = text.split()
    waveform = name[0] in "vi" and _WAVEFORM.search(" ".join(words[2:]))
    if waveform and not (clocked and waveform[0] == "pulse"):
        advice = (
            "a clock must be a PULSE" if clocked else "the bench supplies the RF, so take it out"
        )
        raise InputError(f"{name.upper()} is a source that varies in time; {advice}")


def _nominal(text: str) -> str:
    """`text` with each random draw replaced by its mean, so that results can be repeated."""
    while call := _RANDOM.search(text):
        depth, commas = 1, []
        for end, character in enumerate(text[call.end() :], call.end()):
            depth += (character == "(") - (character == ")")
            if character == "," and depth == 1:
                commas.append(end)
            if depth == 0:
                break
        else:
            raise InputError(f"a bracket after {call[1]} is never closed")
        mean = text[call.end() : commas[0]] if commas else "0"
        text = f"{text[: call.start()]}({mean}){text[end + 1 :]}"
    return text


def _names(text: str) -> str:
    """Node and part names that ngspice takes: it splits KiCad's `net-(d1-k)` at the brackets."""
    text = re.sub(r"\b((?:net|unconnected)-)\((\S*?)\)", r"\1_\2_", text)
    return re.sub(r"[^\x00-\x7f\W]", lambda match: f"_{ord(match[0]):x}", text)


def _values(values: dict[str, str], drop: Container[str] = ()) -> dict[str, str]:
    kept = {name: text for name, text in values.items() if name not in drop}
    for name, text in kept.items():
        if re.fullmatch(r"\d+,\d\S*|[\d.e+-]+ (?!off$)[a-z]+", text) and name != "ic":
            raise InputError(f"{name}={text} is not one number: use a point, and no space")
    return {name: plain_numbers(_names(text)) for name, text in kept.items()}


def _directive(text: str) -> Iterator[str]:
    keyword = re.split(r"[ (]", text)[0]
    if keyword == ".model":
        yield _model(text)
    elif keyword in (".param", ".func", *CONDITIONALS):
        if re.search(r"=\{(\d+,\d+\w*|[\d.]+a)\}", text):
            raise InputError("this value could be read in two ways: write it like 3.64 or 200e-18")
        yield plain_numbers(_names(text))
    elif keyword == ".subckt":
        head, defaults = split_assignments(text)
        yield join_assignments(_names(head), _values(defaults))
    elif keyword == ".ends":
        yield keyword
    elif keyword == ".global":
        yield _names(text)
    elif keyword == ".stray":
        raise InputError("this line has no `+`, so it does not continue the one above")
    elif keyword == ".encrypted":
        raise InputError("this model is encrypted, so ngspice cannot read it; ask for a plain one")
    else:
        raise InputError(f"{keyword} is not supported in a circuit")


def _model(text: str) -> str:
    name, kind, rest = split_model(text)
    if kind not in {*_MODEL_KINDS, *_PSPICE_KINDS}:
        raise InputError(
            f"the model {name.upper()} is of the type `{kind}`, which is not supported"
        )
    if kind == "d" and (ideal := _IDEAL_DIODE.search(rest)):
        raise InputError(
            f"{name.upper()} is an LTspice ideal diode ({ideal[0].capitalize()}=), which ngspice "
            "would run as something else; use a junction model with IS, N, RS and CJO"
        )
    flags, values = split_assignments(_TOLERANCE.sub("", rest).replace("noiseless", ""))
    version = {"version": values.pop("version")} if "version" in values else {}
    # On a MOSFET or a bipolar transistor some of the catalogue's names are real parameters.
    drop = _NOT_ELECTRICAL if kind == "d" else {"mfg", "pn"} | _RATINGS.get(kind, set())
    values = version | _values(values, drop)
    if kind in _PSPICE_KINDS:
        kind = _PSPICE_KINDS[kind]
        if values.pop(kind, "1") != "1":
            raise InputError(f"ngspice would not multiply by {kind.upper()}=; put it in each value")
    if kind == "d":
        values = {"bv" if key == "vb" else key: value for key, value in values.items()}
        if values.get("bv") == "0":  # Qucs's way to say that there is no breakdown.
            del values["bv"]
    return join_assignments(f".model {_names(name)} {kind} {plain_numbers(flags)}".strip(), values)


def _element(text: str, models: Container[str]) -> Iterator[str]:
    head, values = split_assignments(re.sub(r" noiseless\b", "", text))
    words = _names(head).split()
    kind = text[0]
    if not words or kind not in _KINDS or len(words) < 2:
        raise InputError(f"`{text[:40]}` is not an element that can be simulated here")
    if kind == "d" and len(words) == 5 and words[3] in models and words[4] != "off":
        values = {"area": words.pop(), **values}  # ngspice takes a bare area for the model's name.
    if kind == "k" and len(coils := [word for word in words[1:] if word[0] == "l"]) > 2:
        for n, pair in enumerate(itertools.combinations(coils, 2)):  # LTspice's many windings.
            yield from _element(
                " ".join([f"{words[0]}_{n}", *pair, *words[len(coils) + 1 :]]), models
            )
        return
    if kind == "r" and re.search(r"\bv\(", values.get("r", "")):
        # ngspice would take the first expression for the resistance, and in a PDK that is a length.
        words, values = (
            words[:3],
            {"r": values["r"]} | {n: values[n] for n in values.keys() & {"m"}},
        )
    first_value = next((i for i, word in enumerate(words) if word[0] in "{'"), len(words))
    first_value = min(first_value, _VALUES_FROM.get(kind, first_value))
    positional = " ".join(words[first_value:])
    if kind in "rcl":
        _check_value(words[0], positional, values, models)
    if kind in "cl":
        positional = re.sub(r"^([\d.]+)a[fh]?$", r"\1e-18", positional)
    if positional not in models:
        positional = plain_numbers(positional)
    words[first_value:] = [positional] * bool(positional)
    if kind not in "rclv":
        yield join_assignments(" ".join(words), _values(values))
        return
    if len(words) < 3:
        raise InputError(f"{words[0].upper()} needs two nodes")
    yield from _with_parasitics(words, _values(values, _NOT_ELECTRICAL | {"v", "ac"}))


def _check_value(name: str, value: str, values: dict[str, str], models: Container[str]) -> None:
    if not value and not values.keys() & {"r", "c", "l", "q", "resistance", "capacitance"}:
        raise InputError(f"{name.upper()} needs two nodes and a value")
    spaced = re.fullmatch(r"[\d.]\S* (\S+)", value)
    if re.fullmatch(r"\d+,\d\S*", value) or (spaced and spaced[1] not in models):
        raise InputError(f"`{value}` is not one number: use a decimal point, and no space")


def _with_parasitics(words: list[str], values: dict[str, str]) -> Iterator[str]:
    """The element, with LTspice's `Rser`, `Lser`, `RLshunt`, `Rpar` and `Cpar` as parts."""
    name, plus, minus, *value = words
    parasitics = {key: values.pop(key, "0") for key in ("rser", "lser", "rlshunt", "rpar", "cpar")}
    multiplier = {"m": values["m"]} if "m" in values else {}
    inner = plus
    for key, size in parasitics.items():
        if size == "0":  # LTspice's way to say that there is none, even for Rpar.
            continue
        if key in ("rser", "lser"):
            nodes = series = f"{inner} {name}_{key}"
            inner = f"{name}_{key}"
        elif key == "rlshunt" and parasitics["lser"] == "0":
            continue
        else:
            nodes = series if key == "rlshunt" else f"{plus} {minus}"
        yield join_assignments(f"{key}_{name} {nodes} {size}", multiplier)
    yield join_assignments(" ".join([name, inner, minus, *value]), values)
