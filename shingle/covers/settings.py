"""Every tunable of the cover search. A profile is one pooled frame of pitch classes."""

from dataclasses import dataclass

from shingle.units import FRAME_RATE_HZ


@dataclass(frozen=True)
class CoverSettings:
    # Stored with a track, or hashed: changing these means indexing again.
    pooled_spectra: int = 6  # per profile
    level_bands: int = 31  # peaks stand out from a mean over this many bands
    centring_profiles: int = 51  # the moving average that is removed
    shingle_terms: int = 10  # temporal DCT terms that are hashed
    index_step_profiles: int = 3
    tables: int = 3

    # The shortlist.
    false_positive_rate: float = 0.2  # per query shingle and unrelated track; sets x_thresh
    query_tempos: tuple[float, ...] = (0.74, 0.86, 1.0, 1.16, 1.35)
    query_step_profiles: int = 2  # shares no factor with the index's step, so that phases meet
    dense_query_profiles: int = 130  # a shorter query uses every shingle
    probes: float = 64  # buckets a table
    probes_per_hour: float = 0.6  # of the catalogue, for a query that asks for the nearest tracks
    max_probes: float = 750  # bounds such a query's memory
    hits_per_shingle: int = 24
    shortlist_tracks: int = 80
    exact_tracks: int = 240  # up to this size, aligning every track costs less than a shortlist

    # Alignment. Scores are in standard deviations of the similarity of two profiles.
    min_sounding_profiles: int = 25  # less music than this is no one's cover
    section_profiles: int = 800  # a longer track is aligned a section at a time
    section_step_profiles: int = 600
    tempos: tuple[float, ...] = (0.73, 0.81, 0.9, 1.0, 1.11, 1.23, 1.37)
    keys: int = 2  # the likeliest transpositions that are aligned
    step_cost: float = 0.4  # paid for each profile of a passage
    warp_cost: float = 2.5  # paid for slipping one profile off the tempo
    chain_step_cost: float = 0.6
    jump_cost: float = 7.0  # paid for going on at another place in the track

    # Reranking and the verdict.
    references: int = 32
    min_references: int = 16  # with fewer, shipped statistics stand in
    reranked_tracks: int = 12  # the nearest get their own distances to the references
    false_alarm_rate: float = 0.03  # per query, over the whole catalogue
    judged_as_tracks: int = 160  # a smaller catalogue is no more lenient than one of this size
    min_passage_score: float = 24.0  # unrelated pieces share a bar or two
    min_control_ratio: float = 1.5  # over the passage score backwards, and in a wrong key

    @property
    def profile_seconds(self) -> float:
        return self.pooled_spectra / FRAME_RATE_HZ

    @property
    def shingle_dimensions(self) -> int:
        """The size of the vectors that are hashed."""
        return 2 * 12 * self.shingle_terms  # a low and a high register
