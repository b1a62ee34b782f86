"""Talk to a Dask scheduler and its workers. No wait outlasts the workers that it is for."""

import asyncio
import atexit
import os
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from threading import Lock, Thread
from typing import TYPE_CHECKING, Any, TypeVar

from shingle import __version__
from shingle.errors import ClusterError, ShingleError
from shingle.storage.records import FORMAT

if TYPE_CHECKING:
    from distributed import Client

Answer = TypeVar("Answer")

PATIENCE_SECONDS = 10  # for a scheduler to answer, and for workers to start or come back
POLL_SECONDS = 0.5
RELEASE = f"{__version__} (format {FORMAT})"
_clients: dict[str, "Client"] = {}
_connecting = Lock()


class WorkerLostError(ClusterError):
    """The workers that could answer have left the cluster."""


@dataclass(frozen=True)
class Cluster:
    """Can be pickled: each process that uses it makes a connection of its own."""

    address: str
    patience_seconds: float

    @classmethod
    def connect(cls, address: str) -> "Cluster":
        given = os.environ.get("SHINGLE_PATIENCE_SECONDS", PATIENCE_SECONDS)
        try:
            cluster = cls(address, float(given))
        except ValueError:
            raise ShingleError(f"SHINGLE_PATIENCE_SECONDS is a number, not {given!r}") from None
        if not cluster.awaited(cluster.threads):
            raise ClusterError(f"the scheduler {address} has no workers")
        return cluster

    @property
    def client(self) -> Any:
        """A `distributed.Client`, few of whose methods are typed."""
        with _connecting:
            client = _clients.get(self.address)
            if client is None or client.status != "running":
                client = _clients[self.address] = self._new_client()
            return client

    def threads(self) -> dict[str, int]:
        """By the address of each worker."""
        return dict(self._ask("nthreads"))

    def advertised(self) -> "Cluster":
        """As other machines reach it: to them, "localhost" is another place."""
        return Cluster(self._ask("scheduler_info")["address"], self.patience_seconds)

    def survey(self, function: Callable[..., Answer], *arguments: object) -> dict[str, Answer]:
        """The answer of every worker, however busy. `function` gets the `dask_worker` first."""
        run = partial(self.client.run, _surveyed, RELEASE, function, arguments)
        # One by one, since the scheduler keeps calling a worker that has just died.
        asked = {w: _started(partial(run, workers=[w])) for w in sorted(self.threads())}
        answers = {}
        for worker, future in asked.items():
            try:
                answer = self.wait(future, partial(self.has, worker))[worker]
            except (OSError, WorkerLostError):
                continue
            except ImportError as error:
                raise ShingleError(f"the worker {worker} lacks this Shingle: {error}") from error
            if isinstance(answer, Exception):
                raise ShingleError(f"{answer} ({worker})")
            answers[worker] = answer
        return answers

    def has(self, worker: str) -> bool:
        return worker in self.threads()

    def send(self, worker: str, handler: str, **arguments: object) -> Future[Any]:
        """Call a handler of a worker's server, without going through the scheduler."""
        security = self.client.security
        with _connecting:  # or two threads might each start a loop
            call, loop = getattr(_remote(security, worker), handler), _loop()
        return asyncio.run_coroutine_threadsafe(call(**arguments), loop)

    def wait(self, future: Future[Answer], is_alive: Callable[[], object]) -> Answer:
        """Dask would wait for ever for a worker that is gone."""
        while True:
            try:
                return future.result(POLL_SECONDS)
            except CancelledError:
                raise self._lost() from None
            except TimeoutError:
                if future.done():
                    return future.result()
                if not is_alive():
                    future.cancel()
                    raise WorkerLostError(f"the workers of {self.address} are gone") from None

    def awaited(self, look: Callable[[], Answer]) -> Answer:
        """The first answer that is true, or the last one when patience runs out."""
        deadline = time.monotonic() + self.patience_seconds
        while not (answer := look()) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        return answer

    def _ask(self, method: str) -> Any:
        try:
            return getattr(self.client, method)()
        except (OSError, CancelledError) as error:
            raise self._lost() from error

    def _lost(self) -> ClusterError:
        return ClusterError(f"the connection to the scheduler {self.address} was lost")

    def _new_client(self) -> "Client":
        try:
            from distributed import Client
        except ImportError as error:
            raise ShingleError(
                "Dask is missing: in the checkout, pip install '.[cluster]'"
            ) from error
        try:
            client = Client(self.address, timeout=self.patience_seconds, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise ClusterError(f"cannot reach the scheduler {self.address}: {error}") from error
        atexit.register(client.close)
        return client


def _started(call: Callable[[], Answer]) -> Future[Answer]:
    """In a thread that the process does not wait for at its end, as it would for a pool's."""
    future = Future[Answer]()

    def run() -> None:
        with suppress(InvalidStateError):  # it was cancelled
            try:
                future.set_result(call())
            except Exception as error:
                future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    _started(loop.run_forever)
    return loop


@cache
def _remote(security: Any, worker: str) -> Any:
    """Keeps its connections, which take three times as long to make as a call does."""
    from distributed import rpc

    remote: Any = rpc(worker, connection_args=security.get_connection_args("client"))  # type: ignore[no-untyped-call]
    atexit.register(lambda: asyncio.run_coroutine_threadsafe(remote.close_rpc(), _loop()).result())
    return remote


def check_release(release: str) -> None:
    """Features of another version could differ, and would then match nothing, silently."""
    if release != RELEASE:
        raise ShingleError(f"a worker runs Shingle {RELEASE}, and this is {release}")


def _surveyed(
    release: str, function: Callable[..., Answer], arguments: tuple[object, ...], dask_worker: Any
) -> Answer | Exception:
    try:
        check_release(release)
        return function(dask_worker, *arguments)
    except (ShingleError, OSError) as error:  # raised, the latter would pass for a lost worker
        return error
