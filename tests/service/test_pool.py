import asyncio
import os
import time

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

    pool = Pool(jobs=1, queue=0)
    try:
        assert asyncio.run(fail_then_ask(pool)) == "7"
    finally:
        pool.close()
