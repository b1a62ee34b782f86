import asyncio
import operator
import os
import signal
import sys
import time
from contextlib import closing
from functools import partial

import pytest

from shingle import AudioError
from shingle.service.pool import Pool

MARK = 1234


def with_pool(use):
    """Warming a worker up sets its recursion limit, which a call can read back."""

    async def run():
        with closing(
            Pool(1, 0, partial(exec, f"import sys; sys.setrecursionlimit({MARK})"))
        ) as pool:
            await pool.start()
            await use(pool)
            return await pool.run(operator.call, sys.getrecursionlimit, 60)

    return asyncio.run(run())


@pytest.mark.parametrize(
    ("work", "argument", "seconds", "error", "why"),
    [(os._exit, 1, 30, AudioError, "crashed"), (time.sleep, 600, 0.2, TimeoutError, None)],
)
def test_a_worker_that_dies_or_overruns_has_a_warm_successor(work, argument, seconds, error, why):
    async def fail(pool):
        with pytest.raises(error, match=why):
            await pool.run(work, argument, seconds)

    assert with_pool(fail) == MARK


def test_a_worker_that_died_while_idle_costs_no_request():
    async def end(pool):
        pid = await pool.run(operator.call, os.getpid, 60)
        os.kill(pid, signal.SIGKILL)
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)

    assert with_pool(end) == MARK
