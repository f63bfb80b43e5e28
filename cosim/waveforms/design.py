"""`cosim.design_multisine`: tones, phases and beam chosen on the real rectifier."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from cosim.cache import Arrays
from cosim.circuits.antennas import check_antenna
from cosim.circuits.engine import Engine
from cosim.circuits.rectifier import Rectifier, Source
from cosim.errors import InputError
from cosim.harvesters.base import Array
from cosim.lists import Values, as_values
from cosim.runner import Progress, Runner, accepts_runner
from cosim.tables.choices import Choices, ColumnChoices, RowChoices
from cosim.waveforms.ascent import Ascent
from cosim.waveforms.tabled import TabledRectifier, is_table, read_surface, refuse_circuit_options
from cosim.waveforms.targets import CircuitTarget, TableTarget, Target
from cosim.waveforms.tone_channels import Channel, tone_channel
from link.brief import brief, brief_html
from link.checks import require_positive, require_within
from link.units import dbm_to_w, to_db, w_to_dbm
from link.waveforms import multisines
from link.waveforms.envelopes import Envelope, from_tones
from link.waveforms.multisines import Tones
from netlists.steady.bench import Bench

CHOSEN = "chosen"
RIVALS = ("best tone", "scaled matched filter", "fourth-order optimum")
MOST_POWERS = 200
_USUAL_OHM = 1e4
_RANDOM_STARTS = 2


@dataclass(frozen=True, kw_only=True, repr=False)
class MultisineDesign:
    """The multisine that `design_multisine` chose at each power, beside three from the literature.

    Attributes
    ----------
    table : DataFrame
        As ``multisine.csv``: for each ``input_dbm`` and ``waveform``, its ``output_w``, its
        ``gain_db`` over the best single tone, ``received_dbm``, ``papr_db``, ``output_v``,
        ``load_ohm``, a circuit's ``stress``, and the ``method`` as in `harvest_waveform`.
    frequencies_hz : ndarray, shape (tones,)
        The tones' frequencies.
    channel : ndarray of complex, shape (tones, antennas)
        The channel's gains.
    weights : ndarray of complex, shape (rows, tones, antennas)
        What each antenna sends on each tone, for each row of `table`. The squared magnitudes of a
        row sum to 1.
    files : tuple of Path
        The files that were read.
    warnings : tuple of str
        Reasons for doubt, such as peaks that over-stress a device.
    """

    table: pd.DataFrame
    frequencies_hz: Array
    channel: Tones
    weights: Tones
    files: tuple[Path, ...]
    warnings: tuple[str, ...]
    __repr__ = brief
    _repr_html_ = brief_html

    @property
    def received(self) -> Tones:
        """The complex tones that arrive for a unit of power sent, shape (rows, tones)."""
        return (self.weights * self.channel).sum(axis=-1)

    def envelope(self, row: int = 0) -> Envelope:
        """The signal that arrives at the rectifier.

        Parameters
        ----------
        row : int, default 0
            The row of `table`.

        Returns
        -------
        link.Envelope
            One period, to give to `harvest_waveform` at that row's ``received_dbm``.
        """
        return from_tones(self.received[row], np.ptp(self.frequencies_hz), self.table.waveform[row])

    @property
    def tones(self) -> pd.DataFrame:
        """The DataFrame of ``tones.csv``, with a row for each power, waveform, tone and antenna.

        It has the ``amplitude`` and ``phase_deg`` to send, and the same with the prefixes
        ``channel_`` and ``received_``.
        """
        row, tone, antenna = np.indices(self.weights.shape).reshape(3, -1)
        columns = {name: self.table[name].to_numpy()[row] for name in ("input_dbm", "waveform")}
        columns |= {"frequency_hz": self.frequencies_hz[tone], "antenna": antenna + 1}
        parts = {"": self.weights.ravel(), "channel_": self.channel[tone, antenna]}
        for prefix, values in (parts | {"received_": self.received[row, tone]}).items():
            columns[f"{prefix}amplitude"] = np.abs(values)
            columns[f"{prefix}phase_deg"] = np.angle(values, deg=True).round(9)
        return pd.DataFrame(columns)


def _design(target: Target, gains: Array, power_w: float, bandwidth_hz: float, seed: int) -> Arrays:
    """The `amplitudes` of the chosen waveform and of its rivals, and the judge's columns."""
    count, rng = len(gains), np.random.default_rng(seed)
    rivals = [
        multisines.best_tone(gains).astype(complex),
        multisines.scaled_matched_filter(gains).astype(complex),
        multisines.fourth_order_optimum(gains, power_w).astype(complex),
    ]
    accepted = gains * target.acceptance(bandwidth_hz * np.linspace(-0.5, 0.5, count))
    ascent = Ascent(target.output(bandwidth_hz / (count - 1)), accepted, power_w)
    tone = multisines.best_tone(accepted).astype(complex)
    spread = [
        multisines.scaled_matched_filter(accepted, power).astype(complex) for power in (0, 1, 8)
    ]
    phases = np.exp(2j * np.pi * rng.random((_RANDOM_STARTS, count)))
    summit = ascent.best([tone, *rivals[1:], *spread, *(spread[2] * phases)], rng)
    # The same signal, delayed to have its peak first and turned to have a real strongest tone.
    delay = np.abs(np.fft.ifft(gains * summit, 64 * count)).argmax() / (64 * count)
    summit = summit * np.exp(2j * np.pi * delay * np.arange(count))
    summit *= np.exp(-1j * np.angle(summit[np.abs(summit).argmax()]))

    verdicts: dict[bytes, dict[str, float | str]] = {}

    def judged(amplitudes: Tones, name: str = CHOSEN) -> dict[str, float | str]:
        if (key := amplitudes.round(6).tobytes()) not in verdicts:
            received = gains * amplitudes
            envelope = from_tones(received, bandwidth_hz, name)
            input_w = power_w * float(np.sum(np.abs(received) ** 2))
            levels = {
                "received_dbm": float(w_to_dbm(input_w)),
                "papr_db": float(to_db(envelope.papr)),
            }
            verdicts[key] = target.judge(envelope, input_w) | levels
        return verdicts[key]

    rows = [judged(amplitudes, name) for amplitudes, name in zip(rivals, RIVALS, strict=True)]
    chosen = max(rivals, key=lambda one: float(judged(one)["output_w"]))
    for candidate in (tone, summit):
        promises = ascent.output_w(candidate) > ascent.output_w(chosen) * target.sure_gain**0.5
        if promises and float(judged(candidate)["output_w"]) > target.sure_gain * float(
            judged(chosen)["output_w"]
        ):
            chosen = candidate
    rows.insert(0, judged(chosen))
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return columns | {"amplitudes": np.array([chosen, *rivals])}


@accepts_runner
def design_multisine(
    rectifier: str | Path | Rectifier,
    channel: Channel = "tdl-a",
    *,
    frequency_hz: float,
    input_dbm: Values,
    tones: int | None = None,
    bandwidth_hz: float = 10e6,
    antennas: int | None = None,
    delay_spread_s: float | None = None,
    load_ohm: float | None = None,
    output_f: float = 0.0,
    held_v: float | None = None,
    temperature_c: float | None = None,
    parameters: Mapping[str, float] | None = None,
    source: Source = None,
    engine: str = "auto",
    columns: ColumnChoices | None = None,
    rows: RowChoices | None = None,
    channel_columns: ColumnChoices | None = None,
    channel_rows: RowChoices | None = None,
    seed: int = 0,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> MultisineDesign:
    r"""Choose the multisine and the beamformer that give a rectifier the most DC power.

    The transmitter has perfect CSI. Each tone is sent by maximum-ratio transmission, which is best
    for one receiving antenna whatever the rectifier. The result is compared with three waveforms
    whose tones arrive in phase:

    - ``best tone`` puts all the power on the strongest tone.
    - ``scaled matched filter`` has amplitudes in proportion to the cube of each tone's gain.
    - ``fourth-order optimum`` maximises the diode's Taylor model :math:`k_2 R \, E[y^2] + k_4 R^2
      E[y^4]`, with :math:`k_2 = 0.0034`, :math:`k_4 = 0.3829` and R = 50 Ω.

    Parameters
    ----------
    rectifier : str, Path or Rectifier
        A built-in's name, a SPICE file, or a measured table with several loads or voltages.
    channel : str, Path, link.DelayProfile or array_like, default "tdl-a"
        ``"flat"``; or a delay profile (``"tdl-a"`` to ``"tdl-e"``, ``"epa"``, ``"eva"``,
        ``"etu"``), drawn with unit mean gain for each antenna; or complex gains of shape (tones,)
        or (tones, antennas); or a table of them. A table has ``real`` and ``imag``, or
        ``magnitude`` and ``phase_deg``, and may have ``antenna``. With a ``frequency_hz`` column it
        is interpolated to the tones, and otherwise each row is a tone. Gains count as they are,
        path loss included.
    frequency_hz : float
        The centre frequency.
    input_dbm : float, array_like or str
        Up to 200 powers of all antennas together, as they would arrive through a gain of 1.
    tones : int, optional
        The number of evenly spaced tones, up to 128. By default the channel's, or else 8.
    bandwidth_hz : float, default 10e6
        The span from the lowest tone to the highest.
    antennas : int, optional
        The number of transmit antennas, up to 256. By default the channel's, or else 1.
    delay_spread_s : float, optional
        The RMS delay spread of a TDL profile, 100 ns by default.
    load_ohm : float, optional
        The load resistor. By default each waveform has its own best load, behind a capacitor that
        holds the output steady.
    output_f : float, default 0
        A capacitor across `load_ohm`, in addition to the circuit's own.
    held_v : float, optional
        For a table, in place of `load_ohm`: the voltage that the load is steered to.
    temperature_c, parameters, source, engine : optional
        For a circuit, as for `cosim.harvest`, with one value each.
    columns, rows : mapping, optional
        For the rectifier's table, as in `read_measurements`.
    channel_columns, channel_rows : mapping, optional
        The same for the channel's table.
    seed : int, default 0
        Seeds the channel and the search's starting points.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    MultisineDesign
        The four waveforms' outputs and weights at each power.

    Notes
    -----
    The search is a gradient ascent over the complex amplitudes, on the equation of
    `harvest_waveform` and with gradients from its adjoint. Each tone is weighted by how well the
    matching network accepts it. It starts from the three reference waveforms and five other points,
    and proves no global optimum.

    Every waveform is then replayed on the whole circuit, by envelope harmonic balance or by a
    transient. The search's result is kept only if it beats the best reference by 1 % (0.1 % on a
    table), and otherwise that reference is the ``chosen`` waveform. The PAPR is not limited, and a
    warning says if the peaks over-stress a device.

    References
    ----------
    - B. Clerckx and E. Bayguzina, IEEE Trans. Signal Process. 64(23), 2016, for the fourth-order
      model.

    Examples
    --------
    >>> gains = [[1.0, 0.3j], [0.5 - 0.8j, 0.4], [-0.9j, 0.2]]
    >>> found = design_multisine(
    ...     "doubler", gains, frequency_hz=900e6, input_dbm=-25
    ... )  # doctest: +SKIP
    """
    runner, powers_dbm = Runner(jobs, cache, progress), as_values("input_dbm", input_dbm)
    require_positive(frequency_hz=frequency_hz, bandwidth_hz=bandwidth_hz)
    require_within(0, frequency_hz / 2, bandwidth_hz=bandwidth_hz)
    require_within(1, 1e9, load_ohm=_USUAL_OHM if load_ohm is None else load_ohm)
    require_within(0, 1e3, output_f=output_f)
    if len(powers_dbm) > MOST_POWERS:
        raise InputError(f"input_dbm has more than the limit of {MOST_POWERS} values")
    response = tone_channel(
        channel,
        frequency_hz=frequency_hz,
        bandwidth_hz=bandwidth_hz,
        tones=tones,
        antennas=antennas,
        delay_spread_s=delay_spread_s,
        choices=Choices(channel_columns, channel_rows, ("--channel-column", "--channel-rows")),
        rng=np.random.default_rng(seed),
    )
    gains, beams = multisines.beams(response)
    for dbm in powers_dbm:
        if not -80 <= (most_dbm := dbm + 2 * float(to_db(gains.max()))) <= 40:
            raise InputError(
                f"of {dbm:g} dBm the best tone delivers {most_dbm:.1f} dBm, which must be from -80 "
                "to 40: the channel's gains count as they are, path loss included"
            )

    target_at: Callable[[float], Target]
    if is_table(rectifier):
        refuse_circuit_options(output_f, temperature_c, parameters, source, engine)
        path = Path(str(rectifier))
        surface, warnings = read_surface(path, frequency_hz, Choices(columns, rows))
        tabled, files, key = TableTarget(TabledRectifier(surface, load_ohm, held_v)), [path], ""

        def target_at(input_w: float) -> Target:
            return tabled
    else:
        if held_v is not None or columns or rows:
            raise InputError("held_v, columns and rows go only with a measured table")
        if output_f and load_ohm is None:
            raise InputError("output_f needs load_ohm: at its best load the output is steady")
        solver, loaded = Engine(engine, runner), Rectifier.of(rectifier, runner)
        bench = Bench(
            circuit=loaded.circuit(frequency_hz, parameters),
            frequency_hz=frequency_hz,
            input_w=1e-4,
            load_ohm=load_ohm or _USUAL_OHM,
            source_ohm=loaded.source(source),
            temperature_c=float(loaded.condition("temperature_c", temperature_c)),
        )
        peaks_w = dbm_to_w(powers_dbm) * gains.max() ** 2
        check_antenna([replace(bench, input_w=power_w) for power_w in peaks_w.tolist()], solver)
        warnings, files = list(bench.circuit.warnings), list(loaded.deck.files)
        key = f"multisine {engine} {bench!r} {load_ohm} {output_f} {bandwidth_hz} {seed}"
        key += f" {gains.tolist()}"
        solver.prepare([bench])

        def target_at(input_w: float) -> Target:
            at = replace(bench, input_w=input_w)
            return CircuitTarget(at, solver, output_f, tunes_load=load_ohm is None)

    def at_power(dbm: float) -> Arrays:
        def compute() -> Arrays:
            power_w = float(dbm_to_w(dbm))
            return _design(
                target_at(power_w * gains.max() ** 2), gains, power_w, bandwidth_hz, seed
            )

        return runner.remember(f"{key} {dbm!r}", compute) if key else compute()

    found = runner.map(at_power, powers_dbm, "Choosing the tones", forked=True)
    joined = {name: np.concatenate([one[name] for one in found]) for name in found[0]}
    amplitudes, doubts = joined.pop("amplitudes"), joined.pop("warning")
    names, outputs_w = [CHOSEN, *RIVALS], joined["output_w"].reshape(len(found), -1)
    with np.errstate(invalid="ignore", divide="ignore"):
        gains_db = to_db(outputs_w / outputs_w[:, 1:2]).ravel()
    first = {"input_dbm": np.repeat(powers_dbm, len(names)), "waveform": names * len(found)}
    table = pd.DataFrame(first | {"output_w": outputs_w.ravel(), "gain_db": gains_db} | joined)
    if "stress" in table and len(
        stressed := table[(table.waveform == CHOSEN) & (table.stress > 1)]
    ):
        warnings.append(
            f"From {stressed.input_dbm.min():g} dBm the chosen waveform takes a device past its "
            "voltage rating."
        )
    is_file = isinstance(channel, str | Path) and is_table(channel)
    return MultisineDesign(
        table=table,
        frequencies_hz=frequency_hz + bandwidth_hz * np.linspace(-0.5, 0.5, len(gains)),
        channel=response,
        weights=amplitudes[..., None] * beams,
        files=(*files, *[Path(str(channel))] * is_file),
        warnings=tuple(dict.fromkeys([*warnings, *filter(None, doubts.tolist())])),
    )
