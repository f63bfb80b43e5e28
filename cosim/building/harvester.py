"""From a scenario's `[harvester]` keys to a curve, with what is known about that curve."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cosim.converters.kinds import NAMES
from cosim.errors import InputError
from cosim.harvesters.base import OfPower
from cosim.harvesters.curve import HarvestCurve
from cosim.harvesters.described import ScenarioHarvester as ScenarioHarvester
from cosim.harvesters.described import as_harvester
from cosim.harvesters.formulas import LinearHarvester, LogisticHarvester
from cosim.outages.search import BEYOND_CURVE
from cosim.runner import Progress, Runner, accepts_runner
from cosim.scenarios.harvester import SYSTEM_CHOSEN_KEYS, names_a_file, source_key
from cosim.scenarios.model import Scenario
from cosim.scenarios.reading import nest
from link.checks import require_within
from link.units import dbm_to_w, to_db, w_to_dbm

if TYPE_CHECKING:
    from cosim.building.chain import Chain, ChainCurve

# The best of even 64 Rayleigh antennas passes its mean by this much in under 1e-12 of blocks.
_FADING_REACH_DB = 15
_SIMULATED_LIMITS_DBM = (10, 30)
_HARVESTER_KEYS = ("harvester", "waveform")


@accepts_runner
def harvester(
    source: str | Path | Scenario | Callable[[Any], Any] | None = None,
    *,
    frequency_hz: float | None = None,
    waveform: str | Mapping[str, Any] | None = None,
    highest_dbm: float = _SIMULATED_LIMITS_DBM[1],
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
    **keys: Any,
) -> ScenarioHarvester:
    """Make a harvester from a circuit, a table of measurements or a formula.

    Parameters
    ----------
    source : str, Path, Scenario or callable, optional
        A built-in rectifier's name, a SPICE file, a table of measurements, a scenario or its file,
        or a function. If it is left out, the keywords choose the model.
    frequency_hz : float, optional
        The carrier. By default the scenario's, or else 900 MHz.
    waveform : str or mapping, optional
        What modulates the carrier: a kind such as ``"ofdm"``, or the keys of a scenario's
        ``[waveform]``. By default the carrier is unmodulated.
    highest_dbm : float, default 30
        The highest input power at which a circuit is simulated, from -50 to 30 dBm. Its output is
        constant above that. A lower one saves time where transistors are far past their rating.
    jobs, cache, progress
        How the work is run; see `Runner`.
    **keys
        The keys of a scenario's ``[harvester]``, which the scenario reference describes:

        - for a circuit, ``subckt``, ``ports``, ``parameters``, ``temperature_c``, ``engine``,
          ``source_ohm``, ``antenna``, ``antenna_dc`` and ``antenna_harmonics``;
        - for its load, ``converter``, ``load_ohm``, ``voc_share``, ``hold_v``, ``tracking``,
          ``limit_v``, ``output_v``, ``inductor_h``, ``controller_w``, ``design_input_dbm``,
          ``converter_columns`` and ``converter_rows``;
        - for a table, ``table_columns``, ``table_rows``, ``load_ohm``, ``hold_v`` and ``settle_s``;
        - for a formula, ``efficiency``, or ``saturation_w``, ``knee_w`` and ``steepness_per_w``;
          and ``settle_s``.

        With a function they are the keywords of `as_harvester` instead.

    Returns
    -------
    ScenarioHarvester
        A callable from available RF power to DC power, both in watts. `Harvester` lists what else
        it can tell you.

    Notes
    -----
    A circuit is followed by the default boost converter unless you give ``converter`` or
    ``load_ohm``. At each power, the rectifier and the converter settle at the voltage at which
    their DC currents are equal.

    The curve is sampled from -60 dBm up, and each interval is halved until a straight line is
    within 0.4 % of its middle. Sampling twenty times finer moves the input power that an outage
    target needs by under 0.01 dB. With the engine ``"auto"``, ngspice checks the middle and the top
    of every 10 dB, up to 1.3 times the devices' voltage ratings, and simulates the whole of any
    span in which it disagrees with harmonic balance. The curve ends at 10 or 20 dBm if the
    devices are past that limit there and harmonic balance cannot follow them further, or if they
    are over-stressed and no solver can.

    The default converter (`netlists.converter.SkippingBoost`) is set for each rectifier from its
    maximum-power points around ``design_input_dbm``:

    - Its input resistance is the best load at the design power.
    - Its floor is the best voltage 8 dB below the design power, and at least 0.3 of the best
      voltage at the design power.
    - Its limit, unless ``limit_v`` gives it, is the best voltage 6 dB above the design power. It is
      lowered until every device is under 0.95 of its rating at 20 dB above the design power (10 dBm
      at most), but stays above 0.75 of the best voltage at the design power and under 0.6 of
      ``output_v``.
    - With ``voc_share``, both thresholds follow the sampled open-circuit voltage, between the floor
      and 0.6 of ``output_v``. The sampling is that of TI's chargers.

    Examples
    --------
    >>> float(harvester(efficiency=0.5)(1e-4))
    5e-05
    >>> harvest = harvester("doubler", frequency_hz=915e6, converter="bq25570")  # doctest: +SKIP
    >>> harvest([1e-5, 1e-4])  # doctest: +SKIP
    """
    if not (source is None or isinstance(source, str | os.PathLike | Scenario)):
        if frequency_hz is not None or waveform is not None:
            raise InputError("frequency_hz and waveform have no effect on a function: remove them")
        return as_harvester(source, **keys)
    require_within(-50, _SIMULATED_LIMITS_DBM[1], highest_dbm=highest_dbm)
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".toml":
        source = Scenario.from_file(source)
    if isinstance(source, str | os.PathLike):
        if given := {"circuit", "table"} & keys.keys():
            raise InputError(f"{given.pop()} and the first argument both name the harvester")
        keys[source_key(source)] = os.fspath(source)
    changes = {"frequency_hz": frequency_hz, "waveform": waveform}
    changes |= {f"harvester.{key}": value for key, value in keys.items()}
    scenario = (source if isinstance(source, Scenario) else Scenario()).with_overrides(
        {key: value for key, value in changes.items() if value is not None}
    )
    built = build_harvester(scenario, Runner(jobs, cache, progress), highest_dbm=highest_dbm)
    if scenario.harvester.model != "circuit":
        return built
    settings = scenario.settings(exclude_defaults=True).items()
    own = {".".join(key): value for key, value in settings if key[0] in _HARVESTER_KEYS}
    own |= {f"harvester.{key}": getattr(scenario.harvester, key) for key in SYSTEM_CHOSEN_KEYS}
    return replace(built, scenario_keys=own | {"frequency_hz": scenario.frequency_hz})


def with_own_circuit(scenario: Scenario, given: OfPower | None) -> tuple[Scenario, OfPower | None]:
    """For what must simulate a circuit anew: one that was `given` becomes the scenario's own.

    Any other harvester is returned beside the scenario.
    """
    if not isinstance(given, ScenarioHarvester) or not given.scenario_keys:
        return scenario, given
    settings = scenario.settings(exclude_defaults=True).items()
    others = {key: value for key, value in settings if key[0] not in _HARVESTER_KEYS}
    return Scenario.model_validate(nest(others)).with_overrides(given.scenario_keys), None


def build_harvester(
    scenario: Scenario, runner: Runner, *, highest_dbm: float | None = None
) -> ScenarioHarvester:
    """Build the harvester that a scenario describes.

    `cosim.harvester` does the same with fewer arguments.

    Parameters
    ----------
    scenario : Scenario
        Its ``[harvester]``, ``[waveform]`` and ``frequency_hz`` are used.
    runner : Runner
        How the work is run.
    highest_dbm : float, optional
        The highest input power at which a circuit is simulated. By default it is the first of 10,
        20 and 30 dBm that is 15 dB above the scenario's sweep and that fading passes in under one
        block in ten million, or else 30 dBm.

    Returns
    -------
    ScenarioHarvester
        A callable from RF watts to DC watts. Its ``model`` is the bare curve.
    """
    keys = scenario.harvester
    if keys.model == "circuit":
        reach_dbm = simulated_reach_dbm(scenario) if highest_dbm is None else highest_dbm
        return simulate_harvester(scenario, reach_dbm, runner)
    if keys.table is not None:
        from cosim.waveforms.signals import scenario_envelope, source_files
        from cosim.waveforms.tabled_harvester import table_curve

        path = Path(keys.table)
        envelope = None if scenario.waveform.kind == "tone" else scenario_envelope(scenario)
        curve = table_curve(keys, scenario.frequency_hz, envelope)
        return ScenarioHarvester(
            name=f"{path.name}, {envelope.name}" if envelope else path.name,
            model=curve,
            samples=curve_samples(curve),
            files=(path, *source_files(scenario.waveform)),
            current_a=curve.current_a,
            notes=curve.notes,
            warnings=curve.warnings,
            settle_s=keys.settle_s,
        )
    formula = LinearHarvester if keys.model == "linear" else LogisticHarvester
    parameters = {name: getattr(keys, name) for name in formula.__dataclass_fields__}
    return ScenarioHarvester(name=formula.name, model=formula(**parameters), settle_s=keys.settle_s)


def curve_samples(curve: HarvestCurve) -> dict[str, np.ndarray]:
    """A curve's arrays, as `ScenarioHarvester.samples`."""
    values = {field.name: getattr(curve, field.name) for field in fields(curve)}
    return {k: v for k, v in values.items() if isinstance(v, np.ndarray) and np.isrealobj(v)}


def simulated_reach_dbm(scenario: Scenario) -> float:
    """How far up a circuit is simulated: in whole decades, so that most links share one curve."""
    most_gain = scenario.outage_model().rectifier_gain(1 - BEYOND_CURVE / 10)
    reach_db = max(_FADING_REACH_DB, float(to_db(most_gain)))
    decade_dbm = 10 * math.ceil((max(scenario.sweep.input_dbm) + reach_db) / 10)
    return float(np.clip(decade_dbm, *_SIMULATED_LIMITS_DBM))


def scenario_chain(scenario: Scenario, runner: Runner) -> tuple[str, Chain, tuple[Path, ...]]:
    """The name of a scenario's circuit, its chain, and the files that they were read from."""
    from cosim.building.chain import Chain
    from cosim.circuits.antennas import check_antenna
    from cosim.circuits.engine import Engine
    from cosim.circuits.rectifier import Rectifier
    from netlists import Antenna

    keys = scenario.harvester
    rectifier = Rectifier(keys.circuit, subckt=keys.subckt, ports=keys.ports, runner=runner)
    circuit = rectifier.circuit(scenario.frequency_hz, keys.parameters)
    files, source_ohm = list(circuit.files), rectifier.source(keys.source_ohm)
    if not rectifier.built_in and (parts := rectifier.deck.bench.parts):
        note = f"{parts} The scenario sets the carrier, the power and the load"
        circuit = replace(circuit, warnings=(*circuit.warnings, note))
    if keys.antenna is not None:
        files.append(Path(keys.antenna))
        source_ohm = Antenna(files[-1], keys.antenna_dc, keys.antenna_harmonics)
    converter: Any = 1.0 if keys.converter is None else keys.converter
    choices = None
    if names_a_file(converter):
        from cosim.converters.efficiency_table import OPTIONS
        from cosim.tables import Choices

        choices = Choices(keys.converter_columns, keys.converter_rows, OPTIONS)
    waveform = None
    if scenario.waveform.kind != "tone":
        from cosim.waveforms.signals import scenario_envelope, source_files

        waveform = scenario_envelope(scenario)
        files += source_files(scenario.waveform)
    chain = Chain(
        waveform=waveform,
        circuit=circuit,
        frequency_hz=scenario.frequency_hz,
        converter=converter,
        converter_choices=choices,
        load_ohm=keys.load_ohm,
        output_v=keys.output_v,
        inductor_h=keys.inductor_h,
        controller_w=keys.controller_w,
        voc_share=keys.voc_share,
        hold_v=keys.hold_v,
        limit_v=keys.limit_v,
        design_input_w=float(dbm_to_w(keys.design_input_dbm)),
        tracking=keys.tracking,
        engine=keys.engine,
        temperature_c=keys.temperature_c,
        source_ohm=source_ohm,
    )
    around = [chain.bench(chain.design_input_w * share) for share in (0.1, 1, 10)]
    loaded = [replace(bench, load_ohm=keys.load_ohm or 0.0) for bench in around]
    check_antenna(loaded, Engine(keys.engine, runner))
    files += chain.converter_files
    return rectifier.name, chain, tuple(dict.fromkeys(files))


def simulate_harvester(
    scenario: Scenario, highest_dbm: float, runner: Runner, checked_w: tuple[float, ...] = ()
) -> ScenarioHarvester:
    """A circuit's. `checked_w` is as in `Chain`."""
    from cosim.building.chain import characterise
    from cosim.circuits.current_surface import LazySurface

    name, chain, files = scenario_chain(scenario, runner)
    curve = characterise(replace(chain, checked_w=checked_w), float(dbm_to_w(highest_dbm)), runner)
    warnings = chain.circuit.warnings
    if chain.waveform is not None:
        from cosim.waveforms.model import method_warnings

        name = f"{name}, {chain.waveform.name}"
        powers_dbm = w_to_dbm(curve.input_w).round().tolist()
        warnings += tuple(method_warnings(chain.waveform.name, curve.engine.tolist(), powers_dbm))
    quiet = replace(runner, progress=None)
    surface = LazySurface(chain.bench(curve.input_w[-1]), chain.engine, quiet)
    built = chain_harvester(chain, curve, quiet)
    return replace(built, name=name, files=files, current_a=surface, warnings=warnings)


def chain_harvester(chain: Chain, curve: ChainCurve, runner: Runner) -> ScenarioHarvester:
    """A chain's curve, with how it starts, leaks and samples, which is simulated if it is asked."""
    from cosim.building.off_steady import OffSteady

    off_steady = OffSteady(chain, curve, runner)
    return ScenarioHarvester(
        name=chain.circuit.name,
        model=curve,
        samples=curve_samples(curve),
        settings=dict(curve.settings),
        hold_s=off_steady.hold_s,
        cold_start=off_steady.cold_start if chain.converter in NAMES else None,
        sampling=off_steady.sampling if "sample_interval_s" in curve.settings else None,
    )
