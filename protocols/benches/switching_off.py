"""Switching a bench's output off from any process."""

import time

from ...drivers.errors import InstrumentError
from ...drivers.holding import holder, request_off
from .recipe import Recipe

_PATIENCE = 10.0


def switch_off(recipe: Recipe) -> str:
    """Have whoever holds the bench park it, or park it from here. Returns what was done, as a sentence."""
    if recipe.kind != "instruments":
        return f"{recipe.name} is a model, so it has no output."
    if request_off(recipe.hold_key):
        deadline = time.monotonic() + _PATIENCE
        time.sleep(0.1)  # The holder publishes its state more often than this.
        while (other := holder(recipe.hold_key)) and other.live:
            if time.monotonic() > deadline:
                raise InstrumentError(
                    f"Process {other.pid} holds {recipe.name} and doesn't answer, so the output may be live. "
                    "End that process and try again, or switch the output off by hand."
                )
            time.sleep(0.05)
        if other:
            return f"Process {other.pid} has parked the output of {recipe.name}."
    with recipe.open() as bench:
        bench.park()
    return f"The output of {recipe.name} is idle."
