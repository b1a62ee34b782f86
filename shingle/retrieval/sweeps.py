"""How hard a window of a query is searched. Each sweep looks it up once, and aligns the best."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Sweep:
    warped: bool  # every change of tempo and pitch, or none
    step_frames: int  # odd, while the index's step is even, so that some shingles are in phase
    hits: int  # kept for each shingle
    tries_per_frame: float  # candidates that may fail to align, before the rest are given up
    probe_share: float = 1  # of what the settings give
    tables: int | None = None
    lulls: bool = True  # whether the query is also read with its lulls brought forward
    whitened: bool = True
    screened_per_frame: float = 300  # candidates, of the most voted


# Fewer tries would find as much, but the hub penalty rests on the chance matches that they bring.
PLAIN = Sweep(warped=False, step_frames=1, hits=128, tries_per_frame=0.3)
WARPED = Sweep(warped=True, step_frames=3, hits=24, tries_per_frame=0.4)
EVERY_KIND = PLAIN, WARPED

# A copy is most of what is heard, so the cheap sweeps find most copies. Each later sweep looks only
# where nothing clear was found.
COPIES_ALONE = (
    replace(
        PLAIN, hits=16, probe_share=0.025, lulls=False, whitened=False,
        screened_per_frame=2, tries_per_frame=0.01,
    ),
    replace(
        WARPED, step_frames=9, hits=8, probe_share=0.5, tables=2, lulls=False,
        screened_per_frame=10, tries_per_frame=0.05,
    ),
    replace(PLAIN, hits=64, probe_share=0.5, screened_per_frame=30, tries_per_frame=0.12),
)  # fmt: skip
