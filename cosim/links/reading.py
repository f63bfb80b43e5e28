"""From a link file and overrides to the keys of the kind that they describe."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cosim.errors import InputError
from cosim.links.keys import LinkFile, plain_word
from cosim.links.kinds import link_kinds
from cosim.links.sections import FLAT_CHANNELS, ProfileSection
from cosim.scenarios.reading import Key, Overrides, Settings, override_settings, read_settings
from cosim.systems.relay import RelayScenario

DEFAULT_KIND = "flat"
SHORTHANDS = {
    "channel": "channel.model",
    "equaliser": "equaliser.name",
    "taps": "channel.taps",
    "ebn0_db": "sweep.ebn0_db",
    "bits": "stop.bits",
}
_DELAY_LINE_KEYS = {("channel", "delay_spread_s"), ("channel", "doppler_hz")}


def read_link(
    path: str | os.PathLike[str] | None = None,
    overrides: Overrides = (),
    *,
    base: Mapping[str, Any] | None = None,
) -> LinkFile:
    """Read and check a link file, without running it.

    The keys imply the kind of link, unless `kind` names it. A key that is unknown or has no effect
    raises `InputError`.

    Parameters
    ----------
    path : str or path-like, optional
        A TOML link file, or a scenario file, which stands for its relay. Paths in it are relative
        to it. Without one, every key has its default.
    overrides : mapping or sequence of str, optional
        Changes to its keys, as ``{"modulation": "64qam"}`` or ``["stop.bits=1e6"]``.
    base : mapping, optional
        Values by dotted key, which take the place of a file.

    Returns
    -------
    LinkFile

    Examples
    --------
    >>> import cosim
    >>> cosim.read_link(overrides={"channel": "tdl-a"}).kind
    'ofdm'
    """
    settings: Settings = {tuple(name.split(".")): value for name, value in (base or {}).items()}
    places: dict[Key, str] = {}
    if path is not None:
        path = Path(path)
        settings, places = read_settings(path)
        if not (settings or places):
            raise InputError(f"{path} holds no keys")
        if _is_a_scenario(settings):
            settings, places = {("scenario",): path.name}, {}
    changes = override_settings(overrides)
    source = "override" if isinstance(overrides, Mapping) else "command line"
    origin = dict.fromkeys(changes, source)

    # A heading with no keys below it, such as [ofdm], still says what is meant.
    given = _expand(dict.fromkeys(places) | settings, {}) | _expand(changes, {})
    name = _kind_of(given, places | origin)
    kind = link_kinds()[name]
    places = places | _expand(
        {key: places[key] for key in places.keys() & settings}, kind.shorthands
    )
    for short, key in {**SHORTHANDS, **kind.shorthands}.items():
        if (short,) in settings and tuple(key.split(".")) in settings and short != key:
            raise InputError(f"{places.get((short,), path)}: {key} is given twice, once as {short}")
    settings, changes = _expand(settings, kind.shorthands), _expand(changes, kind.shorthands)
    kind.anchor_paths(settings, Path(path or "").parent)
    kind.anchor_paths(changes, Path.cwd())
    kind.displace(settings, changes)
    places |= _expand(origin, kind.shorthands)
    return kind.from_settings(settings | changes | {("kind",): name}, (), places)


def _is_a_scenario(settings: Settings) -> bool:
    """Whether these keys are all a scenario's, and cannot be those of any kind of link."""
    relay, names = link_kinds()["relay"], {key[0] for key in settings}
    tables = {".".join(key[:length]) for key in settings for length in (1, 2)}
    is_relay = not tables.isdisjoint(relay.selected_by)
    # Only a scenario has tables such as [waveform], or sweeps keys such as relay.antennas.
    has_own_table = any(key[1:] and key[0] not in relay.model_fields for key in settings)
    swept = {key[1].split(".")[0] for key in settings if key[1:] and key[0] == "sweep"}
    return names <= {*RelayScenario.model_fields} and (
        has_own_table
        or not swept.isdisjoint(RelayScenario.model_fields)
        or (is_relay and not names <= {*relay.model_fields})
    )


def _expand(settings: Settings, shorthands: Mapping[str, str]) -> Settings:
    names = {**SHORTHANDS, **shorthands}
    return {
        tuple(names[name].split(".")) if (name := ".".join(key)) in names else key: value
        for key, value in settings.items()
    }


def _kind_of(given: Settings, places: dict[Key, str]) -> str:
    kinds = link_kinds()
    if (named := given.get(("kind",))) is not None:
        if (name := str(named).strip().lower().replace("-", "_")) not in kinds:
            raise InputError(
                f"{places.get(('kind',), 'the link file')}: kind must be one of "
                f"{', '.join(kinds)}, got {str(named)[:60]!r}"
            )
        return name
    causes, strangers = {}, {}
    common = {name: name for name in kinds[DEFAULT_KIND].shorthands}
    for name, kind in kinds.items():
        keys = _expand(given, kind.shorthands)
        # A shorthand that the default kind has too, such as rx_antennas, implies nothing.
        for key in map(".".join, _expand(given, {**kind.shorthands, **common})):
            if any(f"{key}.".startswith(f"{table}.") for table in kind.selected_by):
                causes[name] = key
        strangers[name] = len({key[0] for key in keys} - kind.model_fields.keys())
    # One kind may have the table that implies another among its own.
    fitting = [name for name in causes if not strangers[name]] or list(causes)
    if len(fitting) > 1:
        rivals = " and ".join(f'{causes[name]} belongs to kind "{name}"' for name in fitting)
        raise InputError(f"a link is of one kind, but {rivals}")
    has_taps = given.keys() & {("channel", key) for key in ProfileSection.implied_by}
    channel = plain_word(str(given.get(("channel", "model")) or ("taps" if has_taps else "")))
    fitting += [name for name, kind in kinds.items() if channel in kind.selected_by_channels]
    if not fitting and channel not in ("", *FLAT_CHANNELS):
        known = [*FLAT_CHANNELS, *(c for kind in kinds.values() for c in kind.selected_by_channels)]
        place = places.get(("channel", "model")) or places.get(("channel",), "the link file")
        raise InputError(
            f"{place}: channel.model must be one of {', '.join(dict.fromkeys(known))}, "
            f"got {channel[:60]!r}"
        )
    # A key that only a delay line has, such as delay_spread_s, implies the default one.
    if not fitting and not channel and given.keys() & _DELAY_LINE_KEYS:
        return "ofdm"
    return fitting[0] if fitting else DEFAULT_KIND
