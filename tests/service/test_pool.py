import asyncio
import operator
import os
import signal
import time
from contextlib import closing

import pytest

from shingle import AudioError
from shingle.service.pool import Pool


@pytest.mark.parametrize(
    ("work", "argument", "seconds", "error", "why"),
    [(os._exit, 1, 30, AudioError, "crashed"), (time.sleep, 60, 0.2, TimeoutError, None)],
)
def test_a_worker_that_dies_or_overruns_is_replaced(work, argument, seconds, error, why):
    async def fail_then_ask(pool):
        await pool.run(str, 0, 30)
        with pytest.raises(error, match=why):
            await pool.run(work, argument, seconds)
        return await pool.run(str, 7, 30)

    with closing(Pool(jobs=1, queue=0)) as pool:
        assert asyncio.run(fail_then_ask(pool)) == "7"


def test_a_worker_that_died_while_idle_costs_no_request():
    async def end_then_ask(pool):
        pid = int(await pool.run(operator.call, os.getpid, 30))
        os.kill(pid, signal.SIGKILL)
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        return await pool.run(str, 7, 30)

    with closing(Pool(jobs=1, queue=0)) as pool:
        assert asyncio.run(end_then_ask(pool)) == "7"
