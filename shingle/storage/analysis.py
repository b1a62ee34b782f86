"""One pass over a recording, which yields everything that is kept of it."""

from dataclasses import replace

from shingle.arrays import Floats
from shingle.decoding import Source
from shingle.settings import Settings
from shingle.shingler.collecting import ProfileCollector, piecewise_shingles
from shingle.shingler.listening import Listening, timbre_of
from shingle.shingler.timbre import Timbre
from shingle.shingler.track import TrackIndexer
from shingle.storage.records import PCP, Analysis, Feature
from shingle_index.hashing import Hasher
from shingle_index.postings import join


class Analyser:
    """Takes a track's band magnitudes in blocks."""

    def __init__(self, settings: Settings, hashers: list[Hasher]) -> None:
        self._settings, self._pcp_hasher = settings, hashers[PCP]
        self._audio = TrackIndexer(settings, *hashers)
        self._piece = ProfileCollector(settings.covers)
        self.timbre = Timbre()

    def push(self, bands: Floats) -> None:
        self._audio.push(bands)
        self._piece.push(bands)

    def finish(self, seconds: float) -> Analysis:
        audio, profiles, warnings = self._audio, self._piece.finish(), []
        audio.finish()
        spaces = [audio.lfcc, audio.pcp]
        if audio.is_featureless:
            spaces, profiles = [[], []], profiles.cut(0, 0)
            warnings = ["only silence, steady tones or noise: nothing will match it"]
        elif self._settings.aligned:
            parts = piecewise_shingles(profiles, self._settings.covers)
            spaces[PCP] = [self._pcp_hasher.postings(*part) for part in parts]
        stored: dict[Feature, bytes] = {
            "signs": b"".join(audio.signs),
            "profiles": profiles.to_bytes(),
            "timbres": self.timbre.to_bytes(),
        }
        return Analysis(seconds, stored, tuple(map(join, spaces)), {}, warnings)


def analyse(source: Source, settings: Settings, hashers: list[Hasher]) -> Analysis:
    listening, analyser = Listening(source, settings), Analyser(settings, hashers)
    for block in listening:
        analyser.push(block.bands)
        analyser.timbre += timbre_of(block)
    analysis, recording = analyser.finish(listening.seconds), listening.recording
    warnings = [*recording.warnings, *analysis.warnings]
    return replace(analysis, tags=recording.tags, warnings=warnings, facts=recording.facts)
