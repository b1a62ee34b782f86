"""Build a real-music task, run Shingle and the installed peers on it, and print a table."""

import argparse
import shutil
import subprocess
import sys
from functools import partial
from itertools import chain
from pathlib import Path

from tools.benchmark import BenchmarkError, report
from tools.benchmark.build import EXCERPT_TASKS, VERSION_TASKS, Recipe, Task, absolute, build
from tools.benchmark.field import VOICES
from tools.benchmark.measure import Run
from tools.benchmark.score import Figures, score
from tools.benchmark.systems import INDEX_OPTIONS, PEERS, QUERY_OPTIONS, Driver, shingle


def limit(text: str) -> report.Limit:
    name, value = text.rsplit("=", 1)
    return name, float(value)


def variant(text: str) -> dict[str, str]:
    name, value = text.split("=")
    if name not in INDEX_OPTIONS + QUERY_OPTIONS:
        raise ValueError(name)
    return {name: value}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmark", description=__doc__)
    add = parser.add_argument_group("the task").add_argument
    add("task", choices=[*EXCERPT_TASKS, *VERSION_TASKS])
    add("--seed", type=int, default=1)
    add("--size", type=int, help="known queries per condition (40); strangers: minutes (180)")
    add("--source", type=absolute, help="a manifest; for folders, the root of a WORK/FILE tree")
    add("--packages", nargs="+", default=[], metavar="NAME", help="only these Debian packages")
    add("--voices", nargs="+", default=VOICES, metavar="NAME", help="broadcast: packages of speech")
    add("--distractors", action="store_true", help="piano, folders: index copy's catalogue too")
    add("--asap", type=absolute, help="piano, forgery: the root of the ASAP data set")
    add("--cache", type=absolute, default="~/.cache/shingle-benchmark", help="for downloads")
    add("--out", type=absolute, help="the task's folder, reused if built (out/TASK-SEED)")
    add("--build-only", action="store_true", help="run nothing")

    add = parser.add_argument_group("the systems").add_argument
    add("--work", type=absolute, help="for databases, results and logs (OUT/runs)")
    add("--peers", nargs="*", choices=PEERS, help="these, or none if empty (all that are on PATH)")
    for option in QUERY_OPTIONS:
        add(f"--{option}", help="passed to Shingle")
    more = "for each, one more column of Shingle: preset=paper, mode=copy, jobs=2"
    add("--also", type=variant, nargs="+", default=[], metavar="OPTION=VALUE", help=more)
    add("--repeat", type=int, default=1, help="run everything this often, and give the medians")

    add = parser.add_argument_group("limits on Shingle's figures: a miss exits with 1").add_argument
    for option in ("--floor", "--ceiling"):
        add(option, type=limit, action="append", default=[], metavar="NAME=VALUE")

    args = parser.parse_args()
    if args.size is None:
        args.size = 180 if args.task == "strangers" else 40
    if args.size < 1:
        parser.error(f"--size must be at least 1, not {args.size}")
    if args.task in VERSION_TASKS:
        args.nearest = args.nearest or "100"
    elif args.distractors:
        parser.error(f"--distractors is for {' and '.join(VERSION_TASKS)}")
    if args.peers is None:
        args.peers = [peer for peer in PEERS if shutil.which(peer)]
    elif absent := [peer for peer in args.peers if not shutil.which(peer)]:
        parser.error(f"not on PATH: {', '.join(absent)}")
    return args


def drivers(args: argparse.Namespace) -> dict[str, Driver]:
    given = {name: value for name in QUERY_OPTIONS if (value := getattr(args, name))}
    changes: list[dict[str, str]] = [{}, *args.also]
    systems: dict[str, Driver] = {
        "-".join(["shingle", *chain(*changed.items())]): partial(shingle, options=given | changed)
        for changed in changes
    }
    return systems | {peer: PEERS[peer] for peer in args.peers}


def evaluate(task: Task, driver: Driver, folder: Path) -> Figures:
    print(f"running {folder.name}", file=sys.stderr)
    run = Run(folder)
    answers = driver(task, run)
    return ({} if answers is None else score(task.truth, answers)) | run.costs


def benchmark(args: argparse.Namespace) -> list[str]:
    """Print the table, and return the limits missed."""
    out = args.out or absolute(f"out/{args.task}-{args.seed}")
    packages = sorted(args.packages)
    recipe = Recipe(
        args.task, args.seed, args.size, args.source, packages, args.distractors, args.voices
    )
    print(f"preparing {out}", file=sys.stderr)
    task = build(recipe, out, asap=args.asap, cache=args.cache)
    if args.build_only:
        return []
    work = args.work or out / "runs"
    rounds = [
        {name: evaluate(task, driver, work / name) for name, driver in drivers(args).items()}
        for _ in range(args.repeat)
    ]
    columns = report.with_ratios(report.medians(rounds))
    print(report.table(f"`{args.task}`", columns), flush=True)
    return list(report.misses(columns["shingle"], args.floor, args.ceiling))


def main() -> None:
    try:
        problems = benchmark(parse_arguments())
    except (BenchmarkError, OSError, subprocess.CalledProcessError) as error:
        problems = [str(error)]
    if problems:
        sys.exit("\n".join(f"error: {problem}" for problem in problems))


if __name__ == "__main__":
    main()
