"""Worker processes for simulations. They need no fork and no `__main__` guard, and end with their parent."""

import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress

import psutil

from ...drivers.errors import InputError, MglabError

ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
"""Trials run side by side, and their last digits must not depend on the number of cores."""


def worker_count(asked: int | None) -> int:
    if asked is None:
        from loky import cpu_count

        return int(cpu_count())
    if not 1 <= asked <= 1024:
        raise InputError(f"workers must be from 1 to 1024, not {asked}.")
    return asked


def _serve(parent: int) -> None:
    def follow() -> None:
        with suppress(psutil.Error):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                threading.Event().wait(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()


@contextmanager
def process_pool(workers: int) -> Iterator[Executor]:
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, initializer=_serve, initargs=(os.getpid(),), env=ONE_THREAD)
    try:
        yield pool
    finally:
        pool.shutdown(wait=True, kill_workers=True)


@contextmanager
def cluster_pool(address: str) -> Iterator[tuple[Executor, int]]:
    """An existing Dask cluster, and how many jobs it takes at once."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask: pip install ".[cluster]" in mglab\'s folder.') from None
    try:
        client = Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MglabError(f"Can't reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False), max(1, sum(client.nthreads().values()))
