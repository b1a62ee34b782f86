"""Run a system's stages in a folder of its own, and record their costs. Linux only."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from tools.benchmark import BenchmarkError
from tools.benchmark.score import Figures

STOPWATCH = Path(__file__).with_name("stopwatch.py")


class Run:
    """One system on one task. Each stage leaves `STAGE.out` and `STAGE.log` in the folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.database = folder / "database"
        self.costs: Figures = {}
        # A database left by an earlier run would make indexing look free.
        if self.database.exists():
            shutil.rmtree(self.database)
        folder.mkdir(parents=True, exist_ok=True)

    def stage(
        self,
        name: str,
        command: Sequence[str | Path],
        *,
        env: Mapping[str, str] | None = None,
        accepted: Collection[int] = (0,),
    ) -> tuple[Path, Path]:
        """Measure a command, and return the files of its standard output and error.

        CPU time sums all of its processes; memory is that of the largest one. Private memory
        leaves out mapped files, and is sampled.
        """
        out, log, report = (self.folder / f"{name}.{suffix}" for suffix in ("out", "log", "json"))
        with out.open("wb") as stdout, log.open("wb") as stderr:
            status = subprocess.call(
                [sys.executable, "-IS", STOPWATCH, report, *command],
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                env={**os.environ, **(env or {})},
            )
        if status not in accepted:
            tail = log.read_text(errors="replace")[-2000:]
            raise BenchmarkError(f"{self.folder.name} {name} exited with {status}:\n{tail}")
        self.costs |= {f"{name} {k}": v for k, v in json.loads(report.read_text()).items()}
        if name == "index" and self.database.exists():
            # Blocks, not lengths: LMDB's files can be sparse.
            blocks = sum(p.stat().st_blocks for p in self.database.rglob("*") if p.is_file())
            self.costs["index disk MB"] = blocks * 512 / 1e6
        return out, log
