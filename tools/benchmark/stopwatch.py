"""Run `stopwatch.py REPORT COMMAND...` and write what the command cost to REPORT, as JSON.

This is a small process of its own because Linux starts a child's peak memory at its parent's,
and the benchmark is large after building a task.
"""

import contextlib
import ctypes
import json
import os
import re
import resource
import sys
import threading
import time
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
WATCH_SECONDS = 0.1


def private_kilobytes(process: str) -> int:
    """The most that it or one of its descendants holds now, apart from mapped files."""
    with contextlib.suppress(OSError):  # it may end at any moment
        own = re.findall(r"RssAnon:\s+(\d+)", Path("/proc", process, "status").read_text())
        lists = Path("/proc", process, "task").glob("*/children")
        children = [child for listed in lists for child in listed.read_text().split()]
        return max([0, *map(int, own), *map(private_kilobytes, children)])
    return 0


def watch(samples: list[int]) -> None:
    while True:
        time.sleep(WATCH_SECONDS)
        samples.append(private_kilobytes("self"))


def main() -> None:
    report, *command = sys.argv[1:]
    # Workers under a fork server are orphaned at exit: adopt them, or their time is lost.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    samples = [0]
    threading.Thread(target=watch, args=[samples], daemon=True).start()
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawnp(command[0], command, os.environ), 0)
    wall = time.perf_counter() - start
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
    costs = {"CPU s": cpu, "wall s": wall, "peak MB": peak, "private MB": max(samples) * 1024 / 1e6}
    Path(report).write_text(json.dumps(costs))
    sys.exit(os.waitstatus_to_exitcode(status))


if __name__ == "__main__":
    main()
