"""From the keys that name a waveform to its envelope."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cosim.errors import INPUT_ERRORS, InputError
from cosim.scenarios.model import Scenario
from cosim.scenarios.reading import Overrides, override_settings
from cosim.scenarios.waveform import WaveformSection
from link.waveforms import envelopes
from link.waveforms.envelopes import Envelope

DEFAULT_BANDWIDTH_HZ = 1e6
Signal = Envelope | str | Path


def _recorded(path: Path) -> Envelope:
    from cosim.recordings import is_complex, read_recording

    recording = read_recording(path)
    if recording.sample_rate_hz is None:
        raise InputError(f"{path} gives no core:sample_rate, which the output filter needs")
    if recording.samples.ndim != 1:
        raise InputError(f"{path} has {len(recording.samples)} channels, and a rectifier takes one")
    if not is_complex(path):
        raise InputError(f"{path} holds real samples; a complex envelope (I and Q) is needed")
    try:
        name = path.name.partition(".sigmf")[0]
        return Envelope(recording.samples.astype(complex), recording.sample_rate_hz, name)
    except INPUT_ERRORS as error:
        raise InputError(f"{path}: {error}") from None


def build_envelope(keys: WaveformSection, link_bandwidth_hz: float | None = None) -> Envelope:
    """The envelope of a `[waveform]` section."""
    if keys.recording is not None:
        return _recorded(Path(keys.recording))
    if keys.kind == "tone":
        return envelopes.tone()
    rng = np.random.default_rng(keys.seed)
    bandwidth_hz = keys.bandwidth_hz or link_bandwidth_hz or DEFAULT_BANDWIDTH_HZ
    if keys.kind in ("two-tone", "multisine"):
        tones = 2 if keys.kind == "two-tone" else keys.tones
        return envelopes.multisine(tones, bandwidth_hz, keys.phases, rng)
    modem = envelopes.Modem(keys.modulation)
    if keys.kind == "ofdm":
        return envelopes.ofdm(modem, keys.subcarriers, bandwidth_hz, rng)
    if keys.kind == "spatial":
        return envelopes.spatial(modem, keys.antennas, keys.roll_off, bandwidth_hz, rng)
    return envelopes.single_carrier(modem, keys.roll_off, bandwidth_hz, rng)


def require_baseband(envelope: Envelope, frequency_hz: float) -> None:
    """Refuse a signal so wide that it would reach down towards DC."""
    if envelope.bandwidth_hz > frequency_hz:
        raise InputError(
            f"{envelope.name} is {envelope.bandwidth_hz:.3g} Hz wide, more than its carrier of "
            f"{frequency_hz:g} Hz"
        )


def source_files(keys: WaveformSection) -> tuple[Path, ...]:
    """The files that a waveform is read from."""
    from cosim.recordings import recording_files

    return recording_files(keys.recording) if keys.recording else ()


def scenario_envelope(scenario: Scenario) -> Envelope:
    envelope = build_envelope(scenario.waveform, scenario.signal_bandwidth_hz)
    require_baseband(envelope, scenario.frequency_hz)
    return envelope


def _section(kind: str | Path, keys: Mapping[str, Any]) -> WaveformSection:
    is_file = isinstance(kind, Path) or any(mark in kind for mark in "./\\")
    named = {"recording" if is_file else "kind": str(kind), **keys}
    try:
        return Scenario().with_overrides({"waveform": named}).waveform
    except INPUT_ERRORS as error:
        raise InputError(str(error).removeprefix("override: ").replace("waveform.", "")) from None


def shared_keys(kinds: Sequence[str], overrides: Overrides) -> list[WaveformSection]:
    """A section for each kind or file, with those of `overrides` that it has a use for."""
    given = {key[-1]: value for key, value in override_settings(overrides).items()}
    if named := sorted(given.keys() & {"kind", "waveform"}):
        raise InputError(f"{named[0]} cannot be set: name the waveforms after the circuit")
    unused = [set(_section(kind, {}).idle_keys()) for kind in kinds]
    # A key that none of them uses is passed on, to be refused by name.
    idle = set.intersection(*unused)
    return [
        _section(kind, {key: value for key, value in given.items() if key not in own - idle})
        for kind, own in zip(kinds, unused, strict=True)
    ]


def waveform(kind: str | Path, **keys: Any) -> Envelope:
    """Make one period of a modulated carrier's complex envelope.

    Parameters
    ----------
    kind : str or Path
        ``"tone"``, ``"two-tone"``, ``"multisine"``, ``"ofdm"``, ``"single-carrier"``,
        ``"spatial"``, or a SigMF recording of one complex channel.
    **keys
        The keys of a scenario's ``[waveform]``, which the scenario reference describes. A key that
        the kind does not use is refused.

        - ``bandwidth_hz`` (1e6) goes with every kind but a tone and a recording.
        - ``tones`` (8) and ``phases`` ("aligned") go with a multisine.
        - ``modulation`` ("qpsk") goes with the three data signals: OFDM with ``subcarriers`` (64),
          single-carrier with ``roll_off`` (0.25), and spatial with ``roll_off`` and ``antennas``
          (4).
        - ``seed`` (0) goes with a multisine and the data signals.

    Returns
    -------
    link.Envelope
        The envelope, for `harvest_waveform`. A data signal holds 16,384 symbols.

    Examples
    --------
    >>> round(waveform("multisine", tones=4).papr, 1)
    4.0
    """
    return build_envelope(_section(kind, keys))


def as_envelopes(waveforms: Signal | Sequence[Signal]) -> list[Envelope]:
    """One or several waveforms, by their names or as they are."""
    listed = [waveforms] if isinstance(waveforms, Signal) else list(waveforms)
    if not all(isinstance(one, Signal) for one in listed):
        raise InputError(
            "a waveform is a kind, a SigMF file, or link.Envelope(samples, sample_rate_hz)"
        )
    return [one if isinstance(one, Envelope) else waveform(one) for one in listed]


def named_apart(found: Sequence[Envelope]) -> list[Envelope]:
    """Those that share a name are numbered, so that their rows and curves do not merge."""
    names = [one.name for one in found]
    return [
        replace(one, name=f"{one.name} ({names[: i + 1].count(one.name)})")
        if names.count(one.name) > 1
        else one
        for i, one in enumerate(found)
    ]
