"""Read the rows of format 1, which release 0.1 wrote, as those of today's format.

They have no checksums, so each is checked as far as its own contents allow.
"""

import json
from math import isclose
from typing import Any

import numpy as np

from shingle.background.model import Background
from shingle.settings import Preset
from shingle.storage import stored_settings
from shingle.storage.rows import Rows, damaged
from shingle.storage.stored_settings import Flat
from shingle_index.hashing import TABLE_WIDTH

# That release's defaults. Where a catalogue differs from them, its user chose so.
_DEFAULT: Flat = {
    "rate_hz": 11025,
    "window_samples": 2048,
    "fft_samples": 2048,
    "levelled": True,
    "first_coefficient": 8,
    "coefficient_step": 3,
    "knee_hz": 100,
    "temporal_terms": 8,
    "index_step_frames": 4,
    "tables": 4,
    "false_positive_rate": 0.5,
    "plain_probes": 320,
    "warped_probes": 24,
    "aligned": True,
    "false_alarm_rate": 0.001,
    "covers.pooled_spectra": 6,
    "covers.level_bands": 31,
    "covers.centring_profiles": 51,
    "covers.shingle_terms": 10,
    "covers.index_step_profiles": 3,
    "covers.tables": 3,
    "covers.false_positive_rate": 0.2,
    "covers.query_tempos": [0.74, 0.86, 1.0, 1.16, 1.35],
    "covers.query_step_profiles": 2,
    "covers.dense_query_profiles": 130,
    "covers.probes": 64,
    "covers.probes_per_hour": 0.6,
    "covers.max_probes": 750,
    "covers.hits_per_shingle": 24,
    "covers.shortlist_tracks": 80,
    "covers.exact_tracks": 240,
    "covers.min_sounding_profiles": 25,
    "covers.section_profiles": 800,
    "covers.section_step_profiles": 600,
    "covers.tempos": [0.73, 0.81, 0.9, 1.0, 1.11, 1.23, 1.37],
    "covers.keys": 2,
    "covers.step_cost": 0.4,
    "covers.warp_cost": 2.5,
    "covers.chain_step_cost": 0.6,
    "covers.jump_cost": 7.0,
    "covers.references": 32,
    "covers.min_references": 16,
    "covers.reranked_tracks": 12,
    "covers.false_alarm_rate": 0.03,
    "covers.judged_as_tracks": 160,
    "covers.min_passage_score": 24.0,
    "covers.min_control_ratio": 1.5,
}
PRESETS: dict[Preset, Flat] = {
    "default": _DEFAULT,
    # Its rates (0.01) and probes (8) go with its uncentred shingles, so they count as chosen.
    "paper": _DEFAULT
    | {
        "rate_hz": 44100,
        "window_samples": 8192,
        "fft_samples": 16384,
        "levelled": False,
        "first_coefficient": 1,
        "coefficient_step": 1,
        "knee_hz": 0,
        "temporal_terms": 0,
        "index_step_frames": 1,
        "warped_probes": 0,
        "aligned": False,
    },
}
# Its shipped models of LFCC and PCP distances, for levelled cepstra and for others.
_BACKGROUNDS = {
    True: [Background(1.9999, 115.1837, 424.5), Background(1.9998, 132.6072, 88.0)],
    False: [Background(0.9397, 4.5056, 1697.0), Background(1.7281, 39.5874, 1697.0)],
}
_ROW_BYTES = {"paths": 20, "contents": 16}
_ADDED_PATH_BYTES = 16  # zeros, which no file's status has, so each is looked at again
_NORM_TOLERANCE = 1e-3  # of a plane's length; 16-bit floats keep it to a fifth of this


class Format1Rows(Rows):
    def _value(self, table: str, key: bytes, stored: bytes) -> bytes:
        try:
            if table == "meta":
                return self._meta(key, stored)
            if table == "tracks" or len(stored) == _ROW_BYTES[table]:
                return stored + bytes(_ADDED_PATH_BYTES if table == "paths" else 0)
        except (ValueError, TypeError, KeyError, AttributeError, ArithmeticError) as error:
            raise damaged(table, key) from error
        raise damaged(table, key)

    def _meta(self, key: bytes, stored: bytes) -> bytes:
        value: object
        if key == b"settings":
            value = stored_settings.to_stored(self._settings(), PRESETS)
        elif key == b"thresholds":
            value = self._calibration(json.loads(stored))
        elif key == b"totals":
            totals = json.loads(stored)
            value = {name: int(totals[name]) for name in ("next_id", "milliseconds")}
        else:
            name = {b"planes/0": "tables", b"planes/1": "covers.tables"}[key]
            planes = np.frombuffer(stored, "<f2").reshape(-1, self._settings()[name] * TABLE_WIDTH)
            with np.errstate(all="ignore"):
                lengths = np.linalg.norm(planes.astype(np.float32), axis=0) / np.sqrt(len(planes))
            if not np.allclose(lengths, 1, rtol=0, atol=_NORM_TOLERANCE):
                raise ValueError("every plane was made with the same length")
            return stored
        return json.dumps(value).encode()

    def _settings(self) -> Flat:
        values = json.loads(*self._transaction.require("meta", [b"settings"]))
        covers = {f"covers.{name}": value for name, value in values.pop("covers").items()}
        return {name: (values | covers)[name] for name in _DEFAULT}

    def _calibration(self, thresholds: dict[str, Any]) -> dict[str, Any] | None:
        """None if they are the ones that were shipped."""
        gates = [thresholds["lfcc"], thresholds["pcp"]]
        backgrounds = [Background(**gate["background"]) for gate in gates]
        if backgrounds == _BACKGROUNDS[self._settings()["levelled"]]:
            return None
        for gate, background in zip(gates, backgrounds, strict=True):
            expected = background.x_thresh(gate["false_positive_rate"])
            if not isclose(gate["x_thresh"], expected, rel_tol=1e-6):
                raise ValueError("a threshold follows from its model")
        return thresholds
