"""What a catalogue keeps of its settings: those that fix its features, and its user's choices.

All others are those of its preset in the running release. A nested setting is `covers.tables`.
"""

from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from typing import Any, TypeVar

from shingle.errors import CatalogueError
from shingle.settings import PRESETS, Preset, Settings

Flat = dict[str, Any]
Record = TypeVar("Record")

# A catalogue from before one of these existed has its default, which must be the old behaviour.
FIXING = (
    "rate_hz",
    "window_samples",
    "fft_samples",
    "levelled",
    "first_coefficient",
    "coefficient_step",
    "knee_hz",
    "temporal_terms",
    "standardised",
    "index_step_frames",
    "tables",
    "aligned",
    "covers.pooled_spectra",
    "covers.level_bands",
    "covers.centring_profiles",
    "covers.shingle_terms",
    "covers.index_step_profiles",
    "covers.tables",
)


def flat(settings: object) -> Flat:
    values: Flat = {}
    for name, value in vars(settings).items():
        if is_dataclass(value):
            values |= {f"{name}.{inner}": item for inner, item in flat(value).items()}
        else:
            values[name] = list(value) if isinstance(value, tuple) else value  # as in JSON
    return values


def to_stored(values: Flat, presets: Mapping[Preset, Flat] | None = None) -> dict[str, Any]:
    """`presets` are those that the user started from, by default this release's."""
    presets = presets or {name: flat(settings) for name, settings in PRESETS.items()}
    changes = {
        preset: {name: value for name, value in values.items() if value != defaults[name]}
        for preset, defaults in presets.items()
    }
    nearest = min(changes, key=lambda preset: len(changes[preset].keys() & FIXING))
    return {
        "preset": nearest,
        "fixed": {name: value for name, value in values.items() if name in FIXING},
        "chosen": {name: value for name, value in changes[nearest].items() if name not in FIXING},
    }


def from_stored(stored: dict[str, Any]) -> Settings:
    """A chosen setting that no longer exists is left out."""
    if unknown := {stored["preset"], *stored["fixed"]} - {*PRESETS, *FIXING}:
        raise CatalogueError(f"this version cannot read its settings: {min(unknown)} is unknown")
    return _changed(PRESETS[stored["preset"]], stored["chosen"] | _fixed(stored["fixed"]))


def difference(ours: Flat, theirs: Flat) -> str | None:
    """The first setting by which their features differ, in words."""
    ours, theirs = _fixed(ours), _fixed(theirs)
    names = (name for name in FIXING if ours[name] != theirs[name])
    return next((f"{name} is {ours[name]}, not {theirs[name]}" for name in names), None)


def _fixed(values: Flat) -> Flat:
    defaults = flat(Settings())
    return {name: values.get(name, defaults[name]) for name in FIXING}


def _changed(settings: Record, values: Flat, prefix: str = "") -> Record:
    changes: Flat = {}
    for name, value in vars(settings).items():
        if is_dataclass(value):
            changes[name] = _changed(value, values, f"{prefix}{name}.")
        elif prefix + name in values:
            new = values[prefix + name]
            changes[name] = tuple(new) if isinstance(new, list) else new
    return replace(settings, **changes)  # type: ignore[type-var]
