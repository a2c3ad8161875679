"""The process that holds the instruments during a campaign.

It takes pickled orders on standard input and answers on standard output. When its input ends, because
the supervisor has finished, asked it to stop or died, it ends the shot, parks the output and exits.
"""

import os
import pickle
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Any

import cloudpickle

from ...drivers.errors import CalibrationError, InstrumentError, Interrupted, MglabError
from ...drivers.processes import ENDING_SIGNALS

if TYPE_CHECKING:
    from ...drivers.bench import Bench

_LAST_RITES = 60.0
"""Seconds that an orphan gives a stuck shot to end, before it parks from another thread and exits."""


class Link:
    """This end of the pipes to the supervisor."""

    def __init__(self, orders: IO[bytes], answers: IO[bytes]) -> None:
        self.abort = threading.Event()
        self.ended = threading.Event()
        self.orders: queue.Queue[Any] = queue.Queue()
        self._answers, self._lock = answers, threading.Lock()
        threading.Thread(target=self._listen, args=(orders,), daemon=True).start()
        threading.Thread(target=self._beat, daemon=True).start()

    def tell(self, *message: Any) -> None:
        data = cloudpickle.dumps(message)
        with self._lock, suppress(OSError, ValueError):
            self._answers.write(data)
            self._answers.flush()

    def end(self, *_: object) -> None:
        self.ended.set()
        self.abort.set()

    def _listen(self, orders: IO[bytes]) -> None:
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                self.orders.put(pickle.load(orders))
        self.end()

    def _beat(self) -> None:
        while not self.ended.wait(0.25):
            self.tell("alive")

    def next_order(self) -> Any:
        while not self.abort.is_set():
            with suppress(queue.Empty):
                return pickle.loads(self.orders.get(timeout=0.05))
        raise Interrupted("The output was switched off.")


def _announcing(bench: "Bench", tell: Callable[..., None]) -> None:
    """Have every shot, a calibration's too, tell the supervisor how long it should take."""
    pieces = bench.pieces

    def announced(drive: Any, capture: Any) -> Iterator[Any]:
        tell("busy", bench.duration(drive, capture))
        return pieces(drive, capture)

    bench.pieces = announced  # type: ignore[method-assign]


def _park_if_stuck(link: Link, bench: "Bench") -> None:
    link.ended.wait()
    time.sleep(_LAST_RITES)
    try:
        bench.park()
    finally:
        os._exit(1)


def serve(link: Link) -> None:
    sys.path[:] = link.next_order()  # So that users' own tasks can be imported here too.
    from ...drivers.holding import BenchHeld
    from .jobs import failed
    from .recovery import Acquisition, TrialFault

    recipe, options, traces = link.next_order()
    with recipe.open() as bench:
        bench.abort = link.abort
        _announcing(bench, link.tell)
        threading.Thread(target=_park_if_stuck, args=(link, bench), daemon=True).start()
        acquisition = Acquisition(bench, options, traces, link.tell)
        acquisition.start()
        link.tell("ready")
        while True:
            job = link.next_order()
            if job == "check":
                acquisition.check_health()
                continue
            try:
                link.tell("taken", acquisition.take(job))
            except Exception as error:
                of_the_bench = InstrumentError | CalibrationError | Interrupted | OSError
                if isinstance(error, of_the_bench | BenchHeld) and not isinstance(error, TrialFault):
                    raise
                link.tell("failed", failed(job, error))


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library or a user's task prints must not enter the answers.
    link = Link(os.fdopen(os.dup(0), "rb"), answers)
    for number in (signal.SIGINT, *ENDING_SIGNALS):
        signal.signal(number, link.end)
    try:
        serve(link)
    except Interrupted:
        link.tell("ended" if link.ended.is_set() else "off")
    except MglabError as error:
        link.tell("error", error)
    except OSError as error:
        link.tell("error", MglabError(f"Acquiring failed: {error}"))
    os._exit(0)  # The listener is still reading its pipe.


if __name__ == "__main__":
    main()
