"""The rectifiers that ship with the product, and loading a circuit by name or by path."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from netlists.circuit import Circuit
from netlists.errors import InputError
from netlists.loader.deck import Deck, read_deck
from netlists.sizing import literal_values
from netlists.syntax import number

FOLDER = Path(__file__).parent / "circuits"
DESIGN_INPUT_W = 10**-4.2
"""-12 dBm, at which the built-ins are matched."""
MOST_STAGES = 8
_BALUN = ("c_match", "l_match", "l_tank", "c_tank")
PARTS = {"sms7630": 7630.0, "sms7621": 7621.0, "hsms285x": 2850.0, "hsms282x": 2820.0}


@dataclass(frozen=True)
class BuiltIn:
    """A deck in `circuits/`, and which of its parameters a design may choose."""

    file: str
    match: tuple[str, ...] = ("l_match", "c_match", "c_in")
    """Empty for a deck that follows its `frequency` by formulas of its own."""
    devices: tuple[str, ...] = ()
    """The transistors' widths and biases."""
    preset: Mapping[str, float] = field(default_factory=dict)

    @property
    def path(self) -> Path:
        return FOLDER / f"{self.file}.cir"

    @property
    def load_ohm(self) -> float:
        """The load that the file's values were chosen for."""
        return number(self.path.read_text("utf-8").partition("r_load=")[2].split()[0])

    def at_frequency(self, deck: Deck, frequency_hz: float) -> dict[str, float]:
        """The parameters that follow the frequency by rule: capacitors grow as it falls."""
        own = literal_values(deck)
        growth = max(1.0, own["frequency"] / frequency_hz)
        storage: dict[str, float] = {
            name: own[name] * growth for name in ("c_pump", "c_out") if name in own
        }
        return {"frequency": frequency_hz, **storage, **self.preset}


_SCHOTTKY = {
    "half-wave": BuiltIn("half-wave", ("l_match", "c_match")),
    "doubler": BuiltIn("doubler"),
    "greinacher": BuiltIn("greinacher"),
    "board": BuiltIn("board", match=()),
}
BUILT_IN = {
    "tg-dickson": BuiltIn("tg-dickson", devices=("w_n", "w_p")),
    "dickson": BuiltIn("dickson", devices=("w_n",)),
    "cross-coupled": BuiltIn("cross-coupled", _BALUN, ("w_n", "w_p")),
    "tuned-bridge": BuiltIn(
        "tuned-bridge", (*_BALUN, "l_series"), ("w_n", "w_p", "bias_n", "bias_p")
    ),
    **_SCHOTTKY,
    **{
        f"{name}-{part}": BuiltIn(entry.file, entry.match, preset={"part": code})
        for name, entry in _SCHOTTKY.items()
        for part, code in PARTS.items()
    },
}
"""The built-in rectifiers, by the names that any function accepts in place of a SPICE file.

The CMOS rectifiers are ``tg-dickson``, ``dickson``, ``cross-coupled`` and ``tuned-bridge``. The
Schottky ones are ``half-wave``, ``doubler``, ``greinacher`` and ``board``. These use the SMS7630,
or another diode with the suffix ``-sms7621``, ``-hsms285x`` or ``-hsms282x``. Each entry's ``path``
is a commented deck that ``ngspice -b`` runs as it is, and its ``load_ohm`` is the load that the
deck's values were chosen for.

The decks assume the following.

- Inductors have a series resistance for a Q of 80 at the carrier, and at most 700 Ω of reactance.
  The large coils of the two bridges also have 30 fF of their own.
- A transformer has a coupling of 0.7, and 20 fF from each end of its secondary to ground.
- Capacitors are ideal, but for 1 % to the substrate in the gate couplings of ``tuned-bridge``.
- Transistors use the 45 nm cards that are fitted to PTM, in cells of ten 2 µm fingers with junction
  areas.
- ``c_pad`` is 50 fF at the input of the two Dickson circuits, and 20 fF at each input of the
  bridges. ``c_well`` is 5 fF to the substrate for each cell in an isolated well. Both are lossless,
  and the matching network absorbs them.
- Diodes are one junction with no package, except in ``board``.
- The SMS7630s of ``board`` break down at ``breakdown_v`` = 4 V, since the data sheet's 2 V would
  cap the output below what real boards give. Its other diodes have their data sheets' values.
"""


def built_in(source: str | Path) -> BuiltIn | None:
    """The built-in of that name. A `Path` is always a file."""
    return BUILT_IN.get(source.lower()) if isinstance(source, str) else None


def check_choices(parameters: Mapping[str, float]) -> None:
    """Refuse values that a built-in's deck would read as something else."""
    for name, allowed in [("stages", range(1, MOST_STAGES + 1)), ("part", PARTS.values())]:
        if name in parameters and parameters[name] not in allowed:
            choices = ", ".join(f"{value:g}" for value in allowed)
            raise InputError(f"{name} must be one of {choices}, got {parameters[name]:g}")
    for name, value in parameters.items():
        if value < 0 or (value == 0 and not name.startswith("c_")):
            raise InputError(f"{name} must be positive, got {value:g}")


def load_deck(
    source: str | Path, *, subckt: str | None = None, ports: Sequence[str] | None = None
) -> Deck:
    """Read a rectifier from a SPICE file, as LTspice, PSpice, HSPICE, KiCad, xschem or Magic saves
    it.

    Only what the rectifier uses is checked, so the rest of a library may hold anything. A form that
    is not listed in the Notes is refused, with its file and line.

    Parameters
    ----------
    source : str or Path
        A SPICE file, or a name in `BUILT_IN`. A `Path` is always a file.
    subckt : str, optional
        The subcircuit to use. By default what the file's own test bench drives, or else the
        subcircuit with three or four ports that no other calls.
    ports : sequence of str, optional
        The names of its RF input, DC output and reference; or of RF+, RF-, OUT+ and OUT-. In a flat
        netlist they name nodes, of which ``"0"`` may be one.

    Returns
    -------
    Deck
        The rectifier, with its parameters not yet evaluated.

    Notes
    -----
    **A deck's own test bench.** The source may have ``Rser=`` or a series resistor, or be a current
    source with a parallel one. Behind a series coil or capacitor, a resistor is the source's if it
    has 50 Ω or a name such as ``RS`` or ``RANT``. The load is the resistor across the output; call
    it ``RLOAD`` where two could be. Sources that only measure, such as ``B1 p 0 V=v(out)*i(RL)``,
    are left out. If the bench drives one subcircuit and nothing else, that subcircuit is the
    rectifier, behind 50 Ω and at 27 °C.

    Node 0 inside a subcircuit is the port that is named as a ground (``gnd``, ``ref``, ``vss``),
    and otherwise the last port. Where that would short a diode, as in a bridge with a floating
    output, four ports are asked for.

    **Files** may be UTF-8, UTF-16 or Windows-1252, in any letter case and with any line ending.
    They may have ``+`` lines; ``;``, ``$`` and ``//`` comments; and ``.include`` and ``.lib`` with
    or without a section, with spaces, backslashes, the wrong letter case or ``$PDK_ROOT`` in the
    path. The limits are 64 MiB for one file; 256 MiB and 20,000 includes, 64 deep, in all; and
    20,000 elements, 64 subcircuits deep.

    **Structure:** nested ``.subckt`` and ``.macro``; ``.param``, ``.func`` and ``.global``; ``.if``
    around elements, parameters, models and subcircuits; ``m=`` at any depth and on any part but a
    switch; a pin named ``gnd``; binned models; and the options ``scale``, ``tnom``, ``defl``,
    ``defw``, ``defad``, ``defas`` and ``wnflag``.

    **Elements:** R, L, C, K and T; DC sources; diodes, MOSFETs, bipolars, JFETs, MESFETs and
    switches; B sources; E, F, G and H with a gain, ``VALUE``, ``POLY`` or ``TABLE``; R, L and C
    that follow a signal; ``Q=``, ``Flux=`` and ``ddt``; microstrip; and these parts given by
    frequency, which also take ``m=``:

    - ``S1 a b ref mname=coil`` with ``.model coil S tstonefile="coil.s2p"`` (HSPICE), or ``YLIN two
      a ref b ref coil`` with ``.model coil LIN tstonefile=coil.s2p`` (Xyce). A file of N ports
      takes N nodes over ground, N and a reference, or two for each port. Its path is relative to
      the file with the ``.model``. `Antenna` describes the files that are read.
    - ``O1 a ref b ref line`` with ``.model line ltra r= l= g= c= len=``, or ``Y1`` with ``txl``,
      for a uniform lossy line.
    - An R, L or C whose value follows ``hertz``, as in ``R1 a b {1+2.6*sqrt(hertz/900e6)}``. Such a
      coil cannot be coupled.
    - A Laplace admittance: ``G1 a b a b laplace={...}``, ``G1 a b LAPLACE {V(a,b)} = {...}``, or
      HSPICE's ``G1 a b LAPLACE a b 1 / 3, 47n``. A Laplace impedance: ``E1 a m LAPLACE {I(Vs)} =
      {...}``, with ``Vs`` in series. At DC a formula takes its low-frequency limit. A negative
      resistance, or a transfer function that is no impedance, is refused.

    A Touchstone part must cover the carrier. A gain of up to 1.05 counts as noise and is removed,
    and more is refused. Above its band it keeps the last row's values. Without a row at 0 Hz, each
    mode of the lowest rows (a two-port's even and odd mode) is open at DC if it acts as a
    capacitor, and otherwise has its resistance. A capacitor's file blocks DC even if it starts past
    the self-resonance, as long as the capacitance still shows in its rows. A warning states each
    assumption.

    **Translated:** ``4k7``, ``µ``, ``Ω``, ``500a`` and unit names; ``temper`` and ``temp``;
    ``TC=a,b``; LTspice's ``Rser``, ``Lser``, ``RLshunt``, ``Rpar`` and ``Cpar``; a ``K`` of several
    windings; ``ako:``, ``RES``, ``CAP`` and ``IND`` models; a diode's ``VB``, and ``BV=0`` for
    none; PSpice's MOS levels 7 and 8; KiCad's ``Net-(D1-K)``; ngspice's ``portnum`` and ``z0``; a
    device written as an X line, or the reverse; and ``agauss`` and its kin, which give their
    nominal value.

    **Ignored:** analyses, ``.ic`` and output requests; solver options; ``mfg=``, ``Iave=`` and
    other catalogue entries; noise parameters; LTspice's ``standard.dio`` and PSpice's ``nom.lib``
    where they are absent; and ``.control`` blocks and ``*#`` lines.

    **Warned of:** a load or a DC source inside the rectifier; ``1M`` on a resistor, which is a
    milliohm; a part's own ``temp=``; a part just outside the subcircuit; a definition after
    ``.end``, which is used, or an element there, which is not; ``alter`` or ``set temp`` in a
    ``.control`` block; a changed parameter that the deck's own bench uses too; a model parameter
    given twice; a spare parameter on a PDK's card; and a loose pin inside a part.

    **Refused:** an LTspice ideal diode; an encrypted model; an unknown suffix or parameter;
    ``4,7k`` and ``56 n``; a lost ``+``; a coupling above 1; ports whose names suggest another
    order; a floating node or unconnected port; a source that varies in time; a starting charge on a
    floating gate; a ``.param`` given again after ``.end``; a model defined twice in different ways;
    a diode with ``FC`` of 1 or more, or a thermal pin; a temperature at which SPICE takes a diode's
    ``VJ`` to zero; XSPICE ``A`` devices; and Verilog-A devices.

    **Where simulators disagree,** the file's own simulator decides. ``.backanno``, or a first line
    that names a ``.asc``, shows LTspice. A ``.control`` block or xschem's comments show ngspice.

    - A negative number to an odd power is negative. That is warned of unless the file is LTspice's,
      and refused if it is ngspice's, which drops the sign.
    - ``pwr`` of a negative number gives the magnitude in LTspice and in ``VALUE=``, keeps the sign
      in quotes and in ngspice, and is otherwise refused.
    - ``^`` is a power, but is refused in an LTspice file, where it is exclusive or. ``a**b**c``
      needs brackets.
    - ``limit`` is a clamp with three arguments, and the nominal value with two.
    - ``500a`` is atto on a capacitance or an inductance, amperes on a current, and otherwise
      refused.
    - In ``X1 ... w={2*w} l={w}``, the last ``w`` is the line's own in ngspice, the caller's in
      LTspice, and otherwise refused.
    - Of a name defined at two levels, the innermost counts. HSPICE's ``parhier=global`` is refused
      where it would matter.
    - ``m=`` on a subcircuit that declares ``m`` is a plain parameter if the subcircuit uses it, and
      otherwise a multiplier.
    - A model's bin is chosen by the width of one finger, unless ``wnflag=0``. An edge belongs to
      the larger bin.
    - A diode's ``ISR`` leaks in reverse too, as in PSpice and LTspice, with ``NR`` 2 by default.
      Its ``IKF`` and ``TLEV=2`` follow ngspice 39. All three are warned of.
    - A diode's ``M`` above 0.9, or ``FC`` times ``VJ`` above 1 V, is used as written, without
      ngspice's own limits.
    - ``scale`` applies to a level-3 diode's ``AREA`` and ``PJ``, unless the junction would be left
      with no capacitance, since sky130 has both conventions.
    - A resistor of 0 Ω becomes 0.1 mΩ.

    Examples
    --------
    >>> "l_match" in load_deck("doubler").parameters
    True
    """
    entry = built_in(source)
    path = entry.path if entry else Path(source)
    if not path.suffix and not path.exists():
        close = difflib.get_close_matches(path.name.lower(), BUILT_IN, 1)
        hint = f"did you mean {close[0]}?" if close else f"the built-ins are {', '.join(BUILT_IN)}"
        raise InputError(f"`{source}` is neither a file nor a built-in circuit; {hint}")
    return read_deck(path, subckt=subckt, ports=ports)


def load_circuit(
    source: str | Path,
    *,
    subckt: str | None = None,
    ports: Sequence[str] | None = None,
    parameters: Mapping[str, float] | None = None,
) -> Circuit:
    """Read a rectifier and flatten it into the circuit that the solvers take.

    A built-in keeps the values in its file. `cosim.Rectifier` also matches it for a frequency.

    Parameters
    ----------
    source : str or Path
        A SPICE file, or a name in `BUILT_IN`.
    subckt : str, optional
        The subcircuit to use, as for `load_deck`.
    ports : sequence of str, optional
        Its three or four ports, as for `load_deck`.
    parameters : mapping, optional
        Values that replace the deck's own ``.param`` values, by name.

    Returns
    -------
    Circuit
        Plain elements whose values are numbers, so ngspice needs no compatibility mode.

    Notes
    -----
    Both engines take the same flat circuit, so comparing them cannot show a fault in the
    flattening. Before `cosim` first simulates a circuit in ngspice, it therefore also runs the deck
    with ngspice expanding the subcircuits, evaluating the parameters and choosing the bins. The two
    must agree within 0.2 % at both ports, over six carrier cycles and a DC sweep, or the run stops.
    How each line is read is common to both, and is tested against equivalents made of plain
    elements.
    """
    parameters = {name.lower(): value for name, value in (parameters or {}).items()}
    if entry := built_in(source):
        parameters = {**entry.preset, **parameters}
        check_choices(parameters)
    return load_deck(source, subckt=subckt, ports=ports).circuit(parameters)
