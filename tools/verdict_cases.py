"""Queries whose truth is known, and all that the search finds in them before any verdict."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from shingle import Catalogue, Samples, Settings
from shingle.alignment.copies.stretches import Proof, Stretch
from shingle.decoding import Recording, Source
from shingle.search.copies import Matcher
from shingle.search.query import Query
from shingle.search.searcher import FolderSearcher
from shingle.settings import Options
from shingle.shingler.listening import Listening
from shingle.storage.database import Database
from shingle.verdict.chance import Exposure
from shingle.verdict.kinds import Use
from tools import edits
from tools.arrangements import arrangements
from tools.benchmark import effects as fx
from tools.benchmark import tasks
from tools.benchmark.build import MUSIC, Recipe, build
from tools.benchmark.corpus import TRAINING_MUSIC, Track, load_tracks, speech_files
from tools.benchmark.tasks import Record, Studio
from tools.takes import takes

SEED = 1  # figures are measured on others
TASK_SIZES = {
    "copy": 14, "upload": 20, "broadcast": 20, "mix": 40, "montage": 54, "faint": 80,
    "remix": 14, "loop": 20, "mashup": 50,
}  # fmt: skip
REMIX_TASKS = "remix", "loop", "mashup"
TAKES, FREE_TAKES, ARRANGED = range(1, 121), range(171, 231), range(19, 79)  # of POP909's songs
RATE_HZ = Settings().rate_hz
RECKLESS = Options(mode="remix", false_alarm_rate=0.9)  # so that chance matches are kept too


@dataclass(frozen=True)
class Question:
    source: Source
    uses: dict[str, Use]  # by track, if it is found
    is_related: Callable[[str], bool]  # whether a match with this track may be no mistake
    parts: Sequence[Record] = ()  # where the uses are, if that is known


@dataclass(frozen=True)
class Found:
    """A query and one track."""

    name: str
    best: Proof
    stretches: list[Stretch]
    exposure: Exposure
    track_frames: int
    use: Use | None
    parts: list[Record]
    is_unrelated: bool

    @property
    def track(self) -> str:
        return self.name.partition(" ~ ")[2]


@dataclass(frozen=True)
class Case:
    found: list[Found]
    unrelated_seconds: float  # of the catalogue
    seconds: float
    is_stranger: bool  # nothing explains it, so it went through every sweep


class Cases:
    """Each set of cases is searched once, and then kept in `out`."""

    def __init__(self, out: Path, cache: Path, pop909: Path) -> None:
        self._out, self._cache, self._pop909 = out, cache, pop909
        self._music = [t for t in load_tracks(MUSIC, cache) if t.in_catalogue]

    def sets(self) -> Iterator[tuple[str, list[Case]]]:
        music = [str(track.path) for track in self._music]
        for task in TASK_SIZES:
            yield self._searched(task, "music", music, partial(self._task, task))
        yield self._searched("strangers", "music", music, self._strangers)
        remixes = [q for task in REMIX_TASKS for q in self._truth(task)["queries"]]
        remixes = [query for query in remixes if query["parts"][-1]["known"]]
        tracks = [query["query"] for query in remixes]
        yield self._searched("sampled", "remixes", tracks, partial(self._sampled, remixes))
        yield self._searched("edits", "music", music, partial(_asked, edits.edited, music))
        yield self._searched("blends", "music", music, partial(_asked, edits.blended, music))
        others = [str(track.path) for track in load_tracks(TRAINING_MUSIC, self._cache)]
        jingles = edits.cut_jingles(others, self._out / "jingles")
        programmes = partial(edits.programmes, music)
        yield self._searched("jingles", "jingles", jingles, partial(_asked, programmes, jingles))
        pianos = list(takes(self._pop909, self._cache, TAKES))
        tracks = [str(track.path) for track in pianos if track.in_catalogue]
        yield _lengthened(*self._searched("takes", "pianos", tracks, partial(self._takes, pianos)))
        yield _lengthened(
            *self._searched("joined", "pianos", tracks, partial(_joined, pianos, music))
        )
        free = list(takes(self._pop909, self._cache, FREE_TAKES, freedom=0.5))
        tracks = [str(track.path) for track in free if track.in_catalogue]
        yield _lengthened(*self._searched("rubato", "recitals", tracks, partial(_in_halls, free)))
        yield _lengthened(*self._searched("led", "recitals", tracks, partial(_joined, free, music)))
        played = [str(own.path) for own in arrangements(self._pop909, self._cache, songs=ARRANGED)]
        covers = [
            Question(second, {first: "performance"}, first.__eq__)
            for first, second in zip(played[::2], played[1::2], strict=True)
        ]
        yield self._searched("arranged", "bands", played[::2], lambda: map(_first_minute, covers))

    def _searched(
        self,
        name: str,
        catalogue: str,
        tracks: list[str],
        questions: Callable[[], Iterator[Question]],
    ) -> tuple[str, list[Case]]:
        file, folder = self._out / f"{name}.pickle", self._out / f"{catalogue}.shingle"
        if not file.exists():
            Catalogue(folder, create=True).index(*tracks, jobs=1)
            searcher = FolderSearcher(Database(folder))
            file.write_bytes(pickle.dumps([_search(searcher, asked) for asked in questions()]))
        return name, pickle.loads(file.read_bytes())

    def _truth(self, task: str) -> Record:
        recipe = Recipe(task, SEED, TASK_SIZES[task], None, [], False)
        return build(recipe, self._out / f"{task}-{SEED}", asap=None, cache=self._cache).truth

    def _task(self, task: str) -> Iterator[Question]:
        truth = self._truth(task)
        for query in truth["queries"]:
            use: Use = "remix" if task in REMIX_TASKS else "copy"
            albums = {part["album"] for part in query["parts"]}
            related = {track for track, album in truth["albums"].items() if album in albums}
            uses = {part["track"]: use for part in query["parts"] if part["known"]}
            yield Question(query["query"], uses, related.__contains__, query["parts"])

    def _strangers(self) -> Iterator[Question]:
        """Clips of 3 s to a minute, of music that shares no package with the catalogue."""
        rng = np.random.default_rng(SEED)
        for track in load_tracks(TRAINING_MUSIC, self._cache):
            samples = np.concatenate(list(islice(Recording(track.path, RATE_HZ).blocks(), 6)))
            cuts = RATE_HZ * np.cumsum(rng.permutation([3, 5, 10, 10, 10, 20, 60]))
            for clip in np.split(samples, cuts)[:-1]:
                if len(clip) > 2 * RATE_HZ:
                    yield Question(Samples(clip, RATE_HZ), {}, frozenset[str]().__contains__)

    def _sampled(self, remixes: list[Record]) -> Iterator[Question]:
        """Half a minute of each song, against the remix that samples it."""
        for query in remixes:
            if query["condition"] != "throughout":
                part = query["parts"][-1]
                signal = fx.read(Path(part["track"]), max(part["track_start"] - 10, 0), 35)
                yield Question(Samples(signal, fx.RATE), {query["query"]: "sampled"}, bool)

    def _takes(self, pianos: list[Track]) -> Iterator[Question]:
        """Each second take as it is, and clips of both takes that were altered alike."""
        firsts = {track.work: str(track.path) for track in pianos if track.in_catalogue}
        for track in pianos[1::2]:
            first = firsts[track.work]
            yield Question(track.path, {first: "performance"}, first.__eq__)
        (out := self._out / "takes").joinpath("queries").mkdir(parents=True, exist_ok=True)
        speech = np.concatenate([fx.read(path) for path in speech_files(self._cache)])
        studio = Studio(pianos, speech, np.random.default_rng(SEED), out)
        for query in chain(tasks.forgery_task(studio, 70), tasks.copy_task(studio, 8)):
            (part,) = query["parts"]
            first = firsts[part["work"]]
            use: Use = "copy" if part["known"] else "performance"
            yield Question(query["query"], {first: use}, first.__eq__, [part] * part["known"])


def _lengthened(name: str, cases: list[Case]) -> tuple[str, list[Case]]:
    """Takes stop after a minute. A fit must not learn to know a piano by the track's length."""
    factors = np.random.default_rng(SEED).integers(1, 7, len(cases)).tolist()
    return name, [
        replace(case, found=[replace(f, track_frames=factor * f.track_frames) for f in case.found])
        for case, factor in zip(cases, factors, strict=True)
    ]


def _asked(make: edits.Maker, tracks: list[str]) -> Iterator[Question]:
    for samples, uses in make(tracks, np.random.default_rng(SEED)):
        yield Question(Samples(samples, RATE_HZ), uses, bool)


def _in_halls(pianos: list[Track]) -> Iterator[Question]:
    """Clips of the second takes, and of some first ones, most of them with reverberation."""
    rng = np.random.default_rng(SEED)
    for pair in zip(pianos[::2], pianos[1::2], strict=True):
        first = str(pair[0].path)
        known, other = (fx.read(track.path) for track in pair)
        for samples, seconds in (
            (known, rng.choice([10, 40])),
            (other, 10),
            (other, 20),
            (other, 40),
        ):
            clip = samples[rng.integers(15 * fx.RATE) :][: seconds * fx.RATE]
            if rng.random() < 0.8:
                clip = fx.reverberate(clip, rng.uniform(0.4, 1.8), rng)
            use: Use = "copy" if samples is known else "performance"
            yield Question(Samples(clip, fx.RATE), {first: use}, first.__eq__)


def _joined(pianos: list[Track], music: list[str]) -> Iterator[Question]:
    """A take among louder music, as when another band keeps only one part of an arrangement."""
    rng = np.random.default_rng(SEED)
    for pair in islice(zip(pianos[::2], pianos[1::2], strict=True), 90):
        first = str(pair[0].path)
        for track in pair if rng.random() < 0.5 else pair[1:]:
            use: Use = "remix" if track.in_catalogue else "performance"
            samples = edits.beneath(str(track.path), str(rng.choice(music)), rng)
            yield Question(Samples(samples, RATE_HZ), {first: use}, bool)


def _first_minute(question: Question) -> Question:
    samples = np.concatenate(list(islice(Recording(question.source, RATE_HZ).blocks(), 2)))
    return Question(Samples(samples, RATE_HZ), question.uses, question.is_related)


def _search(searcher: FolderSearcher, question: Question) -> Case:
    listening = Listening(question.source, searcher.database.settings)
    with searcher.searching() as snapshot:
        query = Query(snapshot, RECKLESS)
        query.hear(listening)
        matcher = query.audio
        assert isinstance(matcher, Matcher)
        tracks, exposure = (
            dict(snapshot.records.tracks()),
            snapshot.exposure(listening.seconds, Options()),
        )
        found = [
            Found(
                f"{question.source} ~ {path}", best, matcher.stretches.get(track, []), exposure,
                len(snapshot.signs(track)), question.uses.get(path),
                [part for part in question.parts if part["track"] == path],
                not question.is_related(path),
            )
            for track, best in matcher.proofs.items()
            for path in [tracks[track].path]
        ]  # fmt: skip
    unrelated = sum(own.seconds for own in tracks.values() if not question.is_related(own.path))
    is_stranger = not any(use != "performance" for use in question.uses.values())
    return Case(found, unrelated, listening.seconds, is_stranger)
