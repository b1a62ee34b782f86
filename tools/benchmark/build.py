"""Build a task: `catalogue.txt`, `queries.txt`, `queries/` and `truth.json` in a folder."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from tools.benchmark import BenchmarkError, field, piano, tasks, uses
from tools.benchmark import effects as fx
from tools.benchmark.corpus import load_tracks, speech_files
from tools.benchmark.tasks import Record, Studio

MUSIC = Path(__file__).with_name("tracks.tsv")
PIANO = Path(__file__).with_name("piano.tsv")
EXCERPT_TASKS: dict[str, Callable[[Studio, int], Iterator[Record]]] = {
    "copy": tasks.copy_task,
    "remix": tasks.remix_task,
    "splice": tasks.splice_task,
    "forgery": tasks.forgery_task,
    "strangers": tasks.strangers_task,
    "cold": tasks.cold_task,
    "broadcast": field.broadcast_task,
    "mix": field.mix_task,
    "loop": field.loop_task,
    "upload": field.upload_task,
    "montage": uses.montage_task,
    "mashup": uses.mashup_task,
    "faint": uses.faint_task,
}
COLD_TRACKS = 10
VERSION_TASKS = ("piano", "folders")


@dataclass(frozen=True)
class Recipe:
    """Everything that decides what a task holds."""

    task: str
    seed: int
    size: int
    source: Path | None
    packages: list[str]
    distractors: bool
    voices: Sequence[str] = field.VOICES


@dataclass(frozen=True)
class Task:
    """A built task. `catalogue` and `queries` are files of one path a line."""

    folder: Path

    @property
    def catalogue(self) -> Path:
        return self.folder / "catalogue.txt"

    @property
    def queries(self) -> Path:
        return self.folder / "queries.txt"

    @property
    def truth(self) -> Record:
        truth: Record = json.loads((self.folder / "truth.json").read_text())
        return truth


def absolute(text: str) -> Path:
    return Path(text).expanduser().resolve()


def write_list(path: Path, files: Iterable[str]) -> None:
    path.write_text("".join(f"{file}\n" for file in files))


def excerpt_truth(recipe: Recipe, out: Path, asap: Path | None, cache: Path) -> Record:
    if recipe.task == "forgery":
        tracks = piano.recitals(recipe.source or PIANO, asap, cache)
    else:
        tracks = load_tracks(recipe.source or MUSIC, cache, recipe.packages)
    known = [track for track in tracks if track.in_catalogue]
    if not 0 < len(known) < len(tracks):
        raise BenchmarkError("the task needs both catalogue tracks and strangers: add a package")
    if recipe.task == "cold":
        tracks = known = known[:COLD_TRACKS]
    rng = np.random.default_rng(recipe.seed)
    if recipe.task == "broadcast":
        speech = field.narration(recipe.voices, cache, rng)
    else:
        speech = np.concatenate([fx.read(path) for path in speech_files(cache)])
    studio = Studio(tracks, speech, rng, out)
    return {
        "families": {str(t.path): t.family for t in known},
        "albums": {str(t.path): t.album for t in known},
        "works": {str(t.path): t.work for t in known if t.work},
        "queries": list(EXCERPT_TASKS[recipe.task](studio, recipe.size)),
    }


def version_truth(recipe: Recipe, asap: Path | None, cache: Path) -> Record:
    if recipe.task == "piano":
        versions = piano.render(recipe.source or PIANO, asap, cache, per_piano=1)
    elif recipe.source:
        versions = ((path, path.parent.name) for path in sorted(recipe.source.glob("*/*")))
    else:
        raise BenchmarkError("`folders` needs --source, the root of a WORK/FILE tree")
    works = {str(path): work for path, work in versions}
    if len(set(works.values())) == len(works):
        raise BenchmarkError(f"no work has two versions in {recipe.source}")
    return {"families": works, "queries": [{"query": p, "work": w} for p, w in works.items()]}


def build(recipe: Recipe, out: Path, *, asap: Path | None, cache: Path) -> Task:
    """Build the task in `out`, unless it is there already."""
    task, stamp = Task(out), out / "recipe.json"
    wanted = json.dumps(asdict(recipe), default=str)
    if (out / "truth.json").exists():
        built = stamp.read_text() if stamp.exists() else None
        if task.truth["task"] != recipe.task or built not in (wanted, None):
            held = built or task.truth["task"]
            raise BenchmarkError(f"{out} holds another task, {held}: choose another --out")
        return task

    (out / "queries").mkdir(parents=True, exist_ok=True)
    if recipe.task in VERSION_TASKS:
        truth = version_truth(recipe, asap, cache)
    else:
        truth = excerpt_truth(recipe, out, asap, cache)
    extra = load_tracks(MUSIC, cache, recipe.packages) if recipe.distractors else []
    write_list(
        task.catalogue, [*truth["families"], *(str(t.path) for t in extra if t.in_catalogue)]
    )
    write_list(task.queries, (query["query"] for query in truth["queries"]))
    stamp.write_text(wanted)
    # Written last, so that an interrupted build is not taken for a finished one.
    (out / "truth.json").write_text(json.dumps({"task": recipe.task} | truth, indent=1))
    return task
