"""Grow the catalogue of a built `copy` task, and measure at each size. A run can be resumed."""

import argparse
import shutil
import sys
from hashlib import file_digest
from pathlib import Path

from shingle import Catalogue
from tools.benchmark import report
from tools.benchmark.build import Task, absolute, write_list
from tools.benchmark.extras import add_extras, extra_name
from tools.benchmark.measure import Run
from tools.benchmark.score import Figures, Record, read_answers, score
from tools.benchmark.systems import shingle_command

ADDED_TRACKS = 30
COPY_FIGURES = ("hit mean", "false alarms", "same-album alarms")
COVER_FIGURES = ("map", "verdict precision", "verdict recall")


class Size:
    """The catalogue at `factor` times its real tracks."""

    def __init__(self, copies: Task, factor: int, work: Path) -> None:
        self._copies, self._factor = copies, factor
        self.folder = work / f"times-{factor}"
        self._bands = work / "bands"
        self._run = Run(work / f"runs-{factor}")
        self._real = copies.catalogue.read_text().splitlines()

    def build(self, smaller: "Size | None") -> None:
        if smaller and not self.folder.exists():
            shutil.copytree(smaller.folder, self.folder)
        Catalogue(self.folder, create=True).index(*self._real)
        self._remove_others()
        add_extras(self.folder, self._real, range(1, self._factor), self._bands, jobs=None)

    def measure(self, covers: Task | None) -> Figures:
        info = Catalogue(self.folder).info()
        hours = info.seconds / 3600
        figures = {
            "tracks": info.tracks,
            "hours": hours,
            "MB an hour": info.size_bytes / 1e6 / hours,
        }
        for file in self.folder.rglob("data.mdb"):  # into the page cache, as on a machine in use
            with file.open("rb") as stored:
                file_digest(stored, "sha1")
        truth = self._truth()
        for mode in ("auto", "copy"):
            figures |= self._query(mode, self._copies, truth, COPY_FIGURES, "--mode", mode)
        strangers = {q["parts"][0]["track"] for q in truth["queries"]} - set(self._real)
        write_list(listing := self._run.folder / "added.txt", sorted(strangers)[:ADDED_TRACKS])
        self._command("adding", "index", listing)
        if covers:
            self._remove_others()
            Catalogue(self.folder).index(*covers.catalogue.read_text().splitlines())
            options = "--mode", "cover", "--nearest", "100"
            figures |= self._query("cover", covers, covers.truth, COVER_FIGURES, *options)
        return figures | self._run.costs

    def _remove_others(self) -> None:
        """What a measurement has added."""
        catalogue, own = Catalogue(self.folder), self._truth()["families"]
        if others := [track.path for track in catalogue.tracks() if track.path not in own]:
            catalogue.remove(*others)

    def _query(
        self, stage: str, task: Task, truth: Record, names: tuple[str, ...], *options: str
    ) -> Figures:
        results = self._command(stage, "query", task.queries, "--format", "jsonl", *options)
        figures = score(truth, read_answers(results))
        return {f"{stage} {name}": figures[name] for name in names}

    def _command(self, stage: str, command: str, listing: Path, *options: str) -> Path:
        print(f"{self.folder.name}: {stage}", file=sys.stderr)
        inputs: list[str | Path] = ["-c", self.folder, "--from-list", listing, "--jobs", "1"]
        return self._run.stage(stage, [shingle_command(), command, *inputs, *options])[0]

    def _truth(self) -> Record:
        """An extra track is never a right answer. It counts as of its source's package."""
        truth = self._copies.truth
        for number in range(1, self._factor):
            for path in self._real:
                name = extra_name(number, path)
                truth["families"][name], truth["albums"][name] = name, truth["albums"][path]
        return truth


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmark.growth", description=__doc__)
    add = parser.add_argument
    add("copies", type=absolute, help="the folder of a built `copy` task")
    add("--covers", type=absolute, help="the folder of a built `folders` task, such as covers80")
    add("--factors", type=int, nargs="+", default=[1, 10, 100], help="times the real tracks")
    add("--work", type=absolute, default="out/growth", help="100 times takes 5 GB")
    args = parser.parse_args()
    sizes = [Size(Task(args.copies), factor, args.work) for factor in sorted(args.factors)]
    for smaller, size in zip([None, *sizes], sizes, strict=False):
        size.build(smaller)
    covers = Task(args.covers) if args.covers else None
    print(report.table("Growth", {size.folder.name: size.measure(covers) for size in sizes}))


if __name__ == "__main__":
    main()
