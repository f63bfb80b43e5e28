"""What is wrong with a flat circuit, or is probably not what its author meant."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from netlists.circuit import GROUND, OUT, RF, RF_RETURN, Circuit, Element
from netlists.errors import InputError
from netlists.loader.elements.by_frequency import MICROSTRIP, check_microstrip
from netlists.loader.expressions import signals
from netlists.loader.flatten import Flat
from netlists.loader.models import unknown_parameters
from netlists.loader.own_bench import LOAD_NAME
from netlists.loader.parts import VALUE
from netlists.loader.statements import Statement
from netlists.spice import session
from netlists.syntax import plain_name, written_name

_MILLI = r"(?<![\w.])([\d.]+M(?:\d*|(?i:ohms?|hz)|[ΩΩ]))(?![\w.])"
_MILLI_PARAMETER = rf"(?i:\b(?:r|f(?:req|0))\w*)\s*=\s*[{{']?\s*{_MILLI}"
# A bleeder or a capacitor's leakage is larger than this, and a load is seldom so.
_LARGEST_LOAD_OHM = 2e5
# A layout's extraction leaves capacitors this small on metal that leads nowhere.
_STRAY_F = 1e-13
_ZERO = r"[0.]+v?(?!\S)"
_CHARGED = re.compile(rf"c.* ic=(?!{_ZERO})")


def check(flat: Flat) -> list[str]:
    """Refuse what cannot be meant, and return warnings about the rest."""
    for name, element in flat.elements.items():
        with flat.sources[name].blamed():
            _check_values(element, flat)
    for model in flat.models.values():
        if model.kind == "d":
            with flat.sources[model.name].blamed():
                _check_diode(model.name.upper(), model.parameters)
    warnings = [f"{place}: {cause}" for cause, place in flat.warnings.items()]
    return [*warnings, *_loose_ends(flat), *(() if flat.clocked else _left_inside(flat))]


def _label(element: Element) -> str:
    return written_name(element.label).upper()


def _check_values(element: Element, flat: Flat) -> None:
    numbers = {k: v for k, v in flat.values[element.name].items() if isinstance(v, float)}
    kind, value = element.kind, numbers.get(VALUE, 0.0)
    if kind == "k" and abs(value) > 1:
        raise InputError("a coupling cannot be more than 1")
    if kind == "m" and (numbers.get("l", 0) > 0.02 or numbers.get("w", 0) > 2):
        raise InputError(f"{_label(element)} is centimetres long or metres wide; is a `u` missing?")
    if kind == "m" and 0 < numbers.get("l", 0) < 1e-9:
        raise InputError(f"{_label(element)} is under 1 nm long; this deck gives sizes in microns")
    # PDKs and fitted models do hold negative parts, but only inside their own subcircuits.
    if kind in "rcl" and value < 0 and "." not in element.label:
        raise InputError(f"{_label(element)} is negative")
    if min(numbers.get(key, 1) for key in ("m", "z0", "td")) <= 0:
        raise InputError(f"{_label(element)} has an M, a Z0 or a delay that is not positive")
    if kind == "p" and element.rest.split()[0] in MICROSTRIP:
        check_microstrip(_label(element)[1:], numbers)
    for sensed in element.rest.split()[: {"k": 2, "f": 1, "h": 1, "w": 1}.get(kind, 0)]:
        if f"p.{'.p'.join(sensed[2:].rsplit('.', 1))}" in flat.elements:
            raise InputError(f"{_label(element)} couples a coil whose value uses `hertz`")
        if sensed not in flat.elements:
            raise InputError(
                f"{_label(element)} needs {sensed.split('.')[-1].upper()}, which is not there"
            )


def _check_diode(name: str, parameters: dict[str, str]) -> None:
    for key in ("fc", "fcs"):
        if float(parameters.get(key, 0)) >= 1:
            raise InputError(
                f"{key.upper()} of {name} must be below 1: its law divides by 1-{key.upper()}"
            )
    if float(parameters.get("m", 0)) == 1 and float(parameters.get("cjo", 0)):
        raise InputError(f"M of {name} cannot be 1: its law divides by 1-M")
    for key in ("is", "n", "vj"):
        if float(parameters.get(key, 1)) <= 0 and (key != "is" or "jsw" not in parameters):
            raise InputError(f"{key.upper()} of {name} must be positive")


def _loose_ends(flat: Flat) -> Iterator[str]:
    """Refuse a loose end in the rectifier itself. Inside a part it may be an unused pin."""
    uses = Counter(node for element in flat.elements.values() for node in element.nodes)
    wired = {*uses, GROUND, *flat.elements}
    for name, values in flat.values.items():
        for _, *sensed in (signal for value in values.values() for signal in signals(value)):
            uses.update(sensed)
            if missing := set(sensed) - wired:
                absent = written_name(min(missing).split(".")[-1])
                raise flat.sources[name].error(f"a formula uses `{absent}`, which is not there")
    for name, element in flat.elements.items():
        is_marked = re.search(r"#|_x23_|floating|vsubs", flat.sources[name].text)
        if element.kind not in "rcldmq" or (is_marked and 0 < element.farad < _STRAY_F):
            continue
        for node in element.nodes:
            if uses[node] == 1 and node not in (RF, RF_RETURN, OUT, GROUND):
                error = flat.sources[name].error(
                    f"the node `{written_name(node.removeprefix('x1.'))}` is floating: only "
                    f"{_label(element)} is connected to it"
                )
                if "." not in element.label and not 0 < element.farad < _STRAY_F / 10:
                    raise error
                yield str(error)


def check_initial_charge(flat: Flat, initial: Sequence[Statement]) -> None:
    """Refuse a starting voltage that would never leak away, as on a floating gate."""
    preset = {
        plain_name(re.split("[.:]", node)[-1]): statement
        for statement in initial
        for node, volts in re.findall(r"v ?\(([^(),]+)\)=(\S+)", statement.text)
        if not re.fullmatch(_ZERO, volts)
    }
    charged = [e for e in flat.elements.values() if _CHARGED.match(flat.sources[e.name].text)]
    if not preset and not charged:
        return
    from scipy.cluster.hierarchy import DisjointSet

    joined = DisjointSet([GROUND, *(n for e in flat.elements.values() for n in e.nodes)])
    for element in flat.elements.values():
        nodes = element.nodes
        nodes = {"c": (), "m": nodes[:1] + nodes[2:], "e": nodes[:2]}.get(element.kind, nodes)
        for pair in pairwise(nodes):
            joined.merge(*pair)
    for port in {RF, RF_RETURN, OUT} & {*joined}:
        joined.merge(port, GROUND)
    causes = {node: preset.get(node.split(".")[-1]) for node in joined}
    causes |= {node: flat.sources[e.name] for e in charged for node in e.nodes}
    gates = {joined[e.nodes[1]] for e in flat.elements.values() if e.kind == "m"} - {joined[GROUND]}
    for node, statement in causes.items():
        if statement and joined[node] in gates:
            gate = written_name(node.split(".")[-1])
            raise statement.error(
                f"this leaves a charge on the floating gate `{gate}`, and the bench starts from "
                "none; put a DC source in series with the gate"
            )


def _left_inside(flat: Flat) -> Iterator[str]:
    """A load or a supply that belongs to the author's bench."""
    for name, element in flat.elements.items():
        values, place = flat.values[name], flat.sources[name].place
        value = values.get(VALUE, values.get("v", values.get("i")))
        if not isinstance(value, float) or not value:
            continue
        own_name = element.label.split(".")[-1]
        is_load = LOAD_NAME.fullmatch(own_name) or value < _LARGEST_LOAD_OHM
        if element.kind == "r" and set(element.nodes) == {OUT, GROUND} and is_load:
            yield (
                f"{place}: {_label(element)} ({value:g} ohm) is a load inside the rectifier, "
                "beside the bench's, and what it takes is not counted as output; remove it"
            )
        elif element.kind in "vib":
            yield (
                f"{place}: {_label(element)} is a DC source inside the rectifier; whatever it "
                "supplies counts as harvested power, and whatever it draws as a loss"
            )


def likely_slips(written: Sequence[Statement], used: Sequence[Statement]) -> Iterator[str]:
    """Warnings about the statements that a circuit has `used`, of all that were `written`."""
    places = {(statement.file, statement.line) for statement in used}
    main, ended, has_commands = used[0].file, False, False
    words = set(re.findall(r"\w+", " ".join(s.text for s in used if s.keyword != ".model")))
    for statement in written:
        if statement.keyword == ".step" and words & set(statement.text.split()[2:3]):
            yield f"{statement.place}: .step is not run; give its values with --param"
        if statement.keyword == ".command" and not has_commands:
            has_commands = True
            yield f"{statement.place}: this command would change the circuit, and is not run"
        ended |= statement.keyword == ".end" and statement.file == main
        if (statement.file, statement.line) not in places:
            continue
        kind = statement.keyword[0]
        if kind in "r.x" and statement.keyword != ".model":
            pattern = _MILLI if kind == "r" else _MILLI_PARAMETER
            if slip := re.search(pattern, statement.written):
                yield f"{statement.place}: {slip[1]} is milli in SPICE; for mega write MEG"
        if kind not in ".x" and " temp=" in statement.text:
            yield f"{statement.place}: this part keeps its own TEMP, whatever the bench's is"
        if ended and statement.file == main and kind == ".":
            ended = False
            yield f"{statement.place}: this comes after .end, and is used all the same"


def try_in_ngspice(circuit: Circuit, flat: Flat) -> list[str]:
    """Load the circuit once, so that what ngspice refuses or skips is told at the user's line."""
    try:  # Devices check their values only when an analysis starts.
        cards = [*circuit.stand_in_cards, ".options rshunt=1e3"]
        log = session.run(cards, ["tran 1p 2p uic"], [], time_limit_s=60)[0].log
    except session.SpiceError as error:
        log = error.log
        if "timestep" not in " ".join(log).lower():
            raise _explain(error, flat) from None
    warnings = []
    models = {model.name: model for model in circuit.models}
    for issue in " ".join(log).lower().split("model issue on line")[1:]:
        named = re.search(r"\.model (\S+)", issue)
        if not named or not (model := models.get(named[1])):
            continue
        skipped = re.findall(r"unrecognized parameter \(([a-z]\w*)\)", issue)
        if skipped := [name for name in skipped if model.parameters.get(name) != "0"]:
            # A PDK's card of hundreds of parameters carries some for other simulators.
            is_spare = len(model.parameters) > 50 or float(model.parameters.get("level", 1)) > 3
            with (statement := flat.sources[model.name]).blamed():
                cause = unknown_parameters(model.name.split("__")[0], skipped, is_spare=is_spare)
            warnings.append(f"{statement.place}: {cause}")
    return warnings


def _explain(error: session.SpiceError, flat: Flat) -> InputError:
    """ngspice's complaint, at the user's file and line."""
    chatter = ("Note:", "Circuit:", "Doing", "Using", "Error: ngspice.dll", "Error: the circuit")
    said = " ".join(" ".join(line for line in error.log if not line.startswith(chatter)).split())
    named = [word for word in re.split(r"[\s:,'\"]", said.lower()) if word in flat.sources]
    statement = flat.sources[named[0] if named else next(iter(flat.sources))]
    return statement.error(f"ngspice cannot read this: {said[:200] or error}")
