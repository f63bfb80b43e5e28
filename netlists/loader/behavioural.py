"""Parts whose values follow a voltage or a current, as B sources and linear elements.

ngspice has translations of its own, but they differ between versions and lose `tc1` and `m`.
"""

from collections.abc import Iterator
from dataclasses import replace

from netlists.errors import InputError
from netlists.loader.expressions import Expression, formula, signals, substitute, walk
from netlists.loader.parts import Part, times

# A charge is held as volts on this capacitor, and a flux as amperes in this inductor. Both are
# near an RF part's own size, so the solvers' tolerances suit them.
_UNIT_F = 1e-12
_UNIT_H = 1e-9


def helper(part: Part, name: str, nodes: tuple[str, ...], **values: Expression) -> Part:
    """A further element that goes with `part`. `name` is its kind and its role."""
    return Part(part.statement, f"{name}_{part.name}", nodes, values, condition=part.condition)


def _source(part: Part, nodes: tuple[str, ...], **values: Expression) -> Part:
    """The B source that takes the place of `part`."""
    return replace(helper(part, "b", nodes, **values), name=f"b{part.name}")


def _rate(part: Part, role: str, voltage: Expression) -> tuple[list[Part], Expression]:
    """Elements that differentiate `voltage`, and its rate of change in their terms."""
    high, low = f"{part.name}__{role}", f"{part.name}__{role}0"
    if isinstance(voltage, tuple) and voltage[0] == "v":
        copy = helper(part, f"e{role}", (high, "0", *voltage[1:]), value=1.0)
    else:
        copy = helper(part, f"b{role}", (high, "0"), v=voltage)
    meter = helper(part, f"v{role}", (low, "0"), value=0.0)
    store = helper(part, f"c{role}", (high, low), value=_UNIT_F)
    return [copy, store, meter], ("/", ("i", meter.name), _UNIT_F)


def resistor(part: Part, ohm: Expression) -> list[Part]:
    return [_source(part, part.nodes, i=("/", ("v", *part.nodes), ohm))]


def capacitor(part: Part, farad: Expression) -> list[Part]:
    """I = C·dV/dt, as in ngspice and HSPICE."""
    parts, rate = _rate(part, "rate", ("v", *part.nodes))
    return [*parts, _source(part, part.nodes, i=("*", farad, rate))]


def charge(part: Part, coulomb: Expression, role: str = "q") -> list[Part]:
    """I = dQ/dt."""
    parts, _ = _rate(part, role, times(coulomb, _UNIT_F, "/"))
    flow = helper(part, f"f{role}", part.nodes, value=1.0)
    return [*parts, replace(flow, senses=(parts[-1].name,))]


def inductor(part: Part, value: Expression, *, is_flux: bool) -> list[Part]:
    """V = L·dI/dt, or the rate of change of a flux, in which LTspice calls the current `x`."""
    middle, rate = f"{part.name}__i", f"{part.name}__rate"
    meter = helper(part, "vi", (part.nodes[0], middle), value=0.0)
    current = "i", meter.name
    value = substitute(value, lambda leaf: current if leaf in ("x", ("i", part.name)) else leaf)
    driven_a = times(value, _UNIT_H, "/") if is_flux else current
    gain = 1.0 if is_flux else times(value, _UNIT_H, "/")
    return [
        meter,
        helper(part, "brate", ("0", rate), i=driven_a),
        helper(part, "lrate", (rate, "0"), value=_UNIT_H),
        _source(part, (middle, part.nodes[1]), v=times(("v", rate, "0"), gain)),
    ]


def _has_rate(tree: Expression) -> bool:
    return any(isinstance(branch, tuple) and branch[0] == "ddt" for branch in walk(tree))


def source(part: Part, quantity: str, tree: Expression) -> list[Part]:
    """A voltage (`v`) or a current (`i`) given by a formula, which may hold `ddt`."""
    parts: list[Part] = []

    def without_rates(tree: Expression, factor: Expression | None) -> Expression:
        """`factor` is what the whole current gains by this branch, where that is a constant."""
        if not isinstance(tree, tuple) or not _has_rate(tree):
            return tree
        operation, *operands = tree
        if operation == "ddt":
            if isinstance(operands[0], tuple) and operands[0][0] == "v":
                added, rate = _rate(part, f"rate{len(parts)}", operands[0])
                parts.extend(added)
                return rate
            if factor is None or _has_rate(operands[0]):
                raise InputError(
                    "ddt() must be of a voltage, or of a charge that adds to a current"
                )
            parts.extend(charge(part, times(operands[0], factor), f"q{len(parts)}"))
            return 0.0
        factors: list[Expression | None] = [None] * len(operands)
        if factor is not None and operation in ("+", "-"):
            factors = [factor, factor if operation == "+" else times(factor, -1.0)]
        elif factor is not None and operation in ("*", "/") and not signals(operands[1]):
            factors[0] = times(factor, operands[1], operation)
        elif factor is not None and operation == "*" and not signals(operands[0]):
            factors[1] = times(factor, operands[0])
        return operation, *map(without_rates, operands, factors)

    tree = without_rates(tree, 1.0 if quantity == "i" else None)
    own = _source(part, part.nodes[:2], **{quantity: tree})
    return [*parts, replace(own, name=part.name) if part.kind == "b" else own]


def recombination(part: Part, model: dict[str, Expression], tnom_c: Expression) -> Iterator[Part]:
    """A diode with PSpice's recombination current beside its junction, and inside its RS."""
    defaults = {"vj": 1.0, "m": 0.5, "eg": 1.11, "xti": 3.0, "trs": 0.0, "trs2": 0.0, "area": 1.0}
    known = defaults | {"tnom": tnom_c} | model | {"heat": own_temperature_c(part)}
    known["size"] = times(part.values.get("area", known["area"]), part.values.get("m", 1.0))

    def define(name: str, text: str) -> Expression:
        known[name] = formula(text, list(known), *known.values())
        return known[name]

    anode, cathode = part.nodes
    if known.get("rs", 0) != 0:
        define("rise", "heat-tnom")
        ohm = define("ohm", "rs*(1+trs*rise+trs2*rise*rise)/size")
        heated = model.keys() & {"trs", "trs2"}
        ohm = ohm if heated else times(known["rs"], known["size"], "/")
        yield helper(part, "rs", (anode, anode := f"{part.name}__rs"), value=ohm)
    known["junction"] = "v", anode, cathode
    define("ratio", "(heat+273.15)/(tnom+273.15)")
    define("slope", "nr*8.617333e-5*(heat+273.15)")
    define("x", "junction/slope")
    define("hot", "isr*size*exp((ratio-1)*eg/slope)*ratio**(xti/nr)")
    law = "hot*(exp(min(x,40))*(1+max(x-40,0))-1)*((1-junction/vj)**2+0.005)**(m/2)"
    yield helper(part, "bisr", (anode, cathode), i=define("current", law))
    yield replace(part, nodes=(anode, cathode))


def own_temperature_c(part: Part) -> Expression:
    offset = part.values.get("dtemp", 0.0)
    return part.values.get("temp", "temper" if offset == 0 else ("+", "temper", offset))


def with_ammeters(parts: list[Part]) -> list[Part]:
    """`parts`, with a source of 0 V in series where a formula asks for another kind's current."""
    wanted = {s[1] for p in parts for v in p.values.values() for s in signals(v) if s[0] == "i"}
    wanted |= {name for part in parts if part.kind in "fhw" for name in part.senses}
    meters, result = {}, []
    for part in parts:
        name = part.name if part.name in wanted else part.name.removeprefix("b")
        if name in wanted and name[0] != "v" and part.kind in "rclidbefgh" and not part.fault:
            meter = helper(part, "vi", (part.nodes[0], f"{part.name}__in"), value=0.0)
            meters[name] = meter.name
            result += [meter, replace(part, nodes=(meter.nodes[1], *part.nodes[1:]))]
        else:
            result.append(part)

    def metered(leaf: Expression) -> Expression:
        return (
            ("i", meters.get(leaf[1], leaf[1]))
            if isinstance(leaf, tuple) and leaf[0] == "i"
            else leaf
        )

    return [
        replace(
            part,
            values={key: substitute(value, metered) for key, value in part.values.items()},
            senses=part.senses
            if part.kind == "k"
            else tuple(meters.get(n, n) for n in part.senses),
        )
        for part in (result if meters else ())
    ] or result
