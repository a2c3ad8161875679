"""How busy a campaign keeps real-time emulators with shots of 5 s. `--full` plays more of them."""

import sys
import time

import numpy as np
from harness import figure, scratch
from ordeals import SMALL_BOARD, SMALL_TRIAL

import mglab

SHOTS = 12 if "--full" in sys.argv else 4
SCOPE = """simulated = true
[awg]
address = "TCPIP::127.0.0.1::5025::SOCKET"
[scope]
address = "TCPIP::127.0.0.1::5026::SOCKET"
taps = { ch1 = 0, ch2 = 32 }
[limits]
drive = [-2, 2]
[circuit]
delay = "2.8 ms"
"""
TRIAL = {"input": SMALL_TRIAL["input"], "task": {"washout": 100, "train": 2000, "test": 1025}}


def duty(folder, name, text):
    bench, times = folder / f"{name}.toml", []
    bench.write_text(text, encoding="utf-8")
    mglab.run(SMALL_TRIAL, bench=bench, out=folder / f"{name} calibrated")  # Sooner on the virtual clock.
    bench.write_text(f"{text}[emulator]\nreal_time = true\n", encoding="utf-8")

    def note(event):
        if event.kind in ("trial", "reference"):
            times.append(time.perf_counter())

    results = mglab.run(TRIAL | {"repeats": SHOTS}, bench=bench, out=folder / name, on_event=note)
    period, retries = np.diff(times).mean(), sum(event["kind"] == "retry" for event in results.events())
    detail = f"a trial every {period:.3f} s; {retries} retries"
    figure(
        f"Time spent playing 5 s drives, real-time {name}", 100 * 5 / period, "%", at_least=95, detail=detail
    )


with scratch() as folder:
    duty(folder, "DAQ", SMALL_BOARD)
    duty(folder, "AWG and scope", SCOPE)
