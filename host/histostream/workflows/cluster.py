"""Workers of a Dask cluster. They are sent the names of files, and read and write on shared storage."""

import logging
import secrets
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from histostream.workflows.workers import LOST, Task, Workers, attempt
from histostream_protocol.errors import InputError, OperationError
from histostream_protocol.files import STAGING_PREFIX
from histostream_protocol.release import software

CONNECT_S = 10
PATIENCE_S = 120
"""For a cluster that has no worker."""
_AGAIN = "run this command again, which keeps what is finished"


class ClusterWorkers(Workers):
    def __init__(self, address: str) -> None:
        try:
            import distributed  # noqa: F401
        except ModuleNotFoundError:
            raise InputError(
                "--scheduler needs an extra: in histostream's folder, pip install '.[cluster]'"
            ) from None
        # Dask would log each fault too, with a traceback, before it is reported here.
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        self._address = address

    def _spread(
        self, tasks: Mapping[int, Task[Any]], shared: Path, *, wary: bool
    ) -> Iterator[tuple[int, Any]]:
        if not tasks:
            return
        with self._connect() as client, ExitStack() as stack:
            shared.mkdir(parents=True, exist_ok=True)
            batch = secrets.token_hex(8)
            (beacon := shared.absolute() / f"{STAGING_PREFIX}{batch}").mkdir()
            stack.callback(beacon.rmdir)
            done, futures = SimpleQueue[int](), {}
            for rank, (number, task) in enumerate(tasks.items()):
                work = partial(_on_worker, task.work, beacon, software())
                key = (f"histostream-{batch}", number)
                futures[number] = client.submit(work, key=key, priority=-rank)
                futures[number].add_done_callback(lambda _, number=number: done.put(number))
            while futures:
                number = self._next_done(client, done)
                yield number, self._outcome(futures.pop(number))  # and the cluster may forget it

    def _connect(self) -> Any:
        from distributed import Client

        try:
            return Client(self._address, timeout=CONNECT_S, set_as_default=False)  # type: ignore[no-untyped-call]
        except (ValueError, TypeError) as error:
            raise InputError(f"--scheduler {self._address}: {error}; write it as tls://HOST:8786") from None
        except OSError:
            raise OperationError(
                f"--scheduler {self._address}: no Dask scheduler answers; start `dask scheduler`, "
                "and give the address that it prints"
            ) from None

    def _next_done(self, client: Any, done: SimpleQueue[int]) -> int:
        last_worker = time.monotonic()
        while time.monotonic() - last_worker < PATIENCE_S:
            try:
                return done.get(timeout=1)
            except Empty:
                if client.status != "running":
                    raise self._gone() from None
                try:
                    last_worker = time.monotonic() if client.nthreads() else last_worker
                except OSError:
                    raise self._gone() from None
        raise OperationError(
            f"{self._address} has had no worker for {PATIENCE_S} s; start `dask worker`, and {_AGAIN}"
        )

    def _outcome(self, future: Any) -> Any:
        from distributed import KilledWorker

        try:
            return future.result()
        except KilledWorker:
            return LOST
        except (CancelledError, OSError):
            raise self._gone() from None
        except (ImportError, AttributeError, RuntimeError) as error:
            if isinstance(error, OperationError):
                raise
            raise OperationError(
                f"{self._address} cannot run the work ({error!s:.200}); install {software()} "
                f"with this Python's version on the scheduler and every worker, and {_AGAIN}"
            ) from None

    def _gone(self) -> OperationError:
        return OperationError(f"the scheduler at {self._address} has gone; start it, and {_AGAIN}")


def _on_worker(work: Callable[[], object], beacon: Path, wanted: str) -> object:
    """An unfit worker would fail one sample after another, or write where nobody looks."""
    worker = f"a worker on {socket.gethostname()}"
    if software() != wanted:
        raise OperationError(f"{worker} has {software()}, not {wanted}; install that, and {_AGAIN}")
    if not beacon.is_dir():
        raise OperationError(
            f"{worker} does not share the folder {beacon.parent}; "
            "put --out and --cache on storage that every worker has under the same path"
        )
    return attempt(work)
