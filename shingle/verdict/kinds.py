"""What kind of use a passage is, from the query and that one track alone.

Two small networks weigh named traits of the passage. `python -m tools.fit_verdict` fits them.
"""

from collections.abc import Sequence
from functools import cache
from math import log, log1p
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from shingle.alignment.copies.stretches import Frames, Stretch
from shingle.shingler.windows import moving_mean
from shingle.verdict.network import Network

# `sampled`: the track is the remix, of the query. `performance`: the notes agree, and no audio.
Use = Literal["copy", "remix", "sampled", "performance"]
USES: tuple[Use, ...] = get_args(Use)
PERFORMANCE_FILE, USES_FILE = (
    Path(__file__).with_name(n) for n in ("performance.json", "uses.json")
)
Networks = tuple[Network, Network]  # the log odds of a performance; a logit for each other use
RIVAL_SHARE = 0.7  # of a passage's likeness, at which another place in the track holds it too
PERFORMANCE_ODDS = 0.6  # a false accusation is worse than a missed copy


def traits(
    passage: Sequence[Stretch],
    timeline: Sequence[Stretch],
    found: Sequence[Stretch],
    *,
    query_frames: float,
    track_frames: int,
) -> dict[str, float]:
    """Of one passage of a track's timeline, which was chosen from all that was `found`."""
    frames, level, likeness = _pooled(passage)
    loudness, main = frames["loudness"], max(passage, key=len)
    sides = np.concatenate([part.frames[[len(part) // 4, -1 - len(part) // 4]] for part in passage])
    sides = sides[np.isfinite(sides["rise"])]
    middle = (main.start + main.stop) // 2
    rivals = {
        round(other.at(middle) / 10)
        for other in found
        if other.start <= middle < other.stop
        and other.cut(max(other.start, main.start), main.stop).likeness > RIVAL_SHARE * likeness
    }
    plays = sum(
        min(part.places[[0, -1]]) <= main.at(middle) <= max(part.places[[0, -1]])
        for part in timeline
    )
    heard = sum(map(len, timeline))
    evidence = min(part.proof for part in passage).evidence
    shares = ("near", "far", "tonal", "treble")
    return {
        "faintness": -log(max(likeness, 0.02)),
        "length": log(min(len(frames), 1200) + 5),
        "piece_length": log(min(len(main), 600) + 5),
        "query_share": min(heard / query_frames, 1),
        "track_share": min(len(frames) / track_frames, 1),
        "plays": log(min(max(plays, 1), 8)),
        "track_plays": log(min(max(len(rivals), 1), 4)),
        **{name: float(np.clip(frames[name].sum() / level, -0.2, 1.2)) for name in shares},
        **_timing(passage),
        # A player is in step for a few bars now and then, so the other passages count too.
        **{f"overall_{name}": value for name, value in _timing(timeline).items()},
        "tempo_spread": min(float(np.log(np.abs(frames["tempo"])).std()), 0.1),
        "pitch_spread": min(float(frames["pitch"].std()), 0.5),
        "unevenness": float(frames["cosine"].std()),
        "best_likeness": float(np.quantile(moving_mean(frames["cosine"], 5), 0.9)),
        **{
            name: evidence.get(name, 0.0)
            for name in ("kinship", "redundancy", "burstiness", "warped")
        },
        **{
            n: float(frames[n].mean())
            for n in ("held", "query_repeats", "track_repeats", "unmasked")
        },
        "swing": float(loudness.std()),
        "in_lulls": float(np.clip(-(frames["cosine"] - likeness) @ loudness / level, -1, 1.5)),
        "has_sides": float(len(sides) > 0),
        "rise": float(np.median(sides["rise"])) if len(sides) else -1.0,
        "shared_peaks": float(np.median(sides["shared"])) if len(sides) else 0.0,
    }


def _pooled(stretches: Sequence[Stretch]) -> tuple[Frames, float, float]:
    """The frames that sound, the sum of their cosines, and their likeness."""
    frames = np.concatenate([part.frames for part in stretches])
    frames = frames[frames["weight"] > 0]
    level = max(float(frames["cosine"].sum()), 1e-3)
    return frames, level, level / max(float(frames["weight"].sum()), 1)


def _timing(stretches: Sequence[Stretch]) -> dict[str, float]:
    frames, level, likeness = _pooled(stretches)
    free, rigid = max(float(frames["free"].sum()), level), max(float(frames["rigid"].sum()), 0)
    # A free path gains from noise too. The traced one gains over a rigid one only where time moves.
    slack = min(max(level - rigid, 0) / free, 0.3)
    return {
        "likeness": likeness,
        "wander": 1 - rigid / free,
        "slack": slack,
        "slack_strength": log1p(10 * slack * likeness * min(len(frames), 1200) ** 0.5),
        "jitter": 1 - level / free,
        "goes_on": float(np.clip(frames["goes_on"].mean() / likeness, -0.2, 1)),
        "sway": log(float(frames["sway"].std()) + 0.1),
        "jumps": log1p(100 * (len(stretches) - 1) / len(frames)),
    }


def use_of(passage_traits: dict[str, float], networks: Networks | None = None) -> Use:
    performance, shared = networks or shipped_networks()
    if performance(passage_traits)[0] > log(PERFORMANCE_ODDS):
        return "performance"
    return USES[int(shared(passage_traits).argmax())]


@cache
def shipped_networks() -> Networks:
    return Network.read(PERFORMANCE_FILE), Network.read(USES_FILE)
