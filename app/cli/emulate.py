"""`mglab emulate`."""

import json as json_text
import signal
import time
from contextlib import closing, suppress
from dataclasses import replace

from ...drivers.errors import InputError
from ...drivers.processes import ENDING_SIGNALS
from ...protocols.benches.recipe import find_recipe
from .terminal import console


def emulate(*, bench: str, json: bool = False, real_time: bool = False) -> None:
    """Serve a bench's SCPI emulators on loopback until stopped, for any VISA program to use.

    Parameters
    ----------
    bench
        `sim-scope`, `sim-awg-daq` or a bench file with an AWG.
    json
        Print the addresses as one line of JSON.
    real_time
        Take as long as real instruments would, in place of a virtual clock.
    """
    recipe = find_recipe(bench, simulate=True)
    if not recipe.file.awg:
        raise InputError(
            f"Bench {recipe.name} has no SCPI instruments to serve. Try sim-scope or a file with [awg]."
        )
    if real_time:
        recipe = replace(recipe, file=recipe.file.changed({"emulator.real_time": True}))
    for number in ENDING_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), closing(recipe.rig()) as rig:
        addresses = rig.addresses()
        lines = (f"{role:<6}{address}" for role, address in addresses.items())
        print(json_text.dumps(addresses) if json else "\n".join(lines), flush=True)
        console.print(f"Serving SIMULATED instruments for {recipe.name}. Press Ctrl-C to stop.")
        while True:
            time.sleep(1)
