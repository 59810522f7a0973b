"""Runs every benchmark in turn, each in a process of its own. Nothing else should run meanwhile."""

import os
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).absolute().parent
DATA = {"HISTOSTREAM_TEST_DATA": str(HERE.parents[1] / "shared" / "data")}

failed = []
for script in sorted(HERE.glob("[!_]*.py")):
    if script.name not in ("slides.py", "breast_cores.py", "timing.py"):  # these only serve the others
        print(f"\n== {script.name}", flush=True)
        began = time.monotonic()
        status = subprocess.run([sys.executable, "-u", script], env=DATA | dict(os.environ)).returncode
        print(f"({(time.monotonic() - began) / 60:.1f} min)", flush=True)
        failed += [script.name] * bool(status)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
