"""Run `stopwatch.py REPORT COMMAND...` and write what the command cost to REPORT, as JSON.

This is a small process of its own because Linux starts a child's peak memory at its parent's,
and the benchmark is large after building a task.
"""

import contextlib
import ctypes
import json
import os
import resource
import sys
import time
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36


def main() -> None:
    report, *command = sys.argv[1:]
    # Workers under a fork server are orphaned at exit: adopt them, or their time is lost.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawnp(command[0], command, os.environ), 0)
    wall = time.perf_counter() - start
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
    Path(report).write_text(json.dumps({"CPU s": cpu, "wall s": wall, "peak MB": peak}))
    sys.exit(os.waitstatus_to_exitcode(status))


if __name__ == "__main__":
    main()
