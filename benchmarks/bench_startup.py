"""Start-up, against `import qcodes`, and the demo from a cold cache."""

import os
import subprocess
import sys
import time

from harness import best, command, figure, scratch


def importing(name):
    return best(lambda: subprocess.run([sys.executable, "-P", "-c", f"import {name}"], check=True))


with scratch() as folder:
    experiment = folder / "one.toml"
    experiment.write_text('bench = "model"\n[input]\ntheta = "50 ms"\n', encoding="utf-8")
    peer = importing("qcodes")
    for name, seconds, most in (
        ("import mglab", importing("mglab"), 0.5),
        ("mglab --help", best(lambda: command("--help")), 0.5),
        (
            "A warm one-trial run",
            best(lambda: command("run", experiment, "--out", folder / str(time.time_ns()))),
            3,
        ),
    ):
        detail = f"{seconds:.3f} s against {peer:.3f} s"
        figure(f"{name}, over `import qcodes`", seconds / peer, "×", at_most=most, detail=detail)

    os.environ["NUMBA_CACHE_DIR"] = str(folder / "compiled")
    for state in ("nothing compiled or calibrated", "again"):
        seconds = best(lambda: command("demo", "--out", folder / str(time.time_ns())), 1, warm=False)
        figure(f"mglab demo, {state}", seconds, "s", at_most=60)
