"""The time and the peak memory of one `histostream` command."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

# A child's own resource usage would include this process' peak.
WITH_PEAK = (
    "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()));"
    "from histostream.cli import main; main()"
)


class Cost(NamedTuple):
    seconds: float
    peak_mib: int

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.peak_mib} MiB"


def timed(*words, **variables):
    command, environment = [sys.executable, "-c", WITH_PEAK, *map(str, words)], os.environ | variables
    began = time.perf_counter()
    told = subprocess.run(command, stdout=subprocess.PIPE, env=environment, check=True, text=True).stdout
    return Cost(time.perf_counter() - began, int(told.split("VmHWM:")[1].split()[0]) >> 10)
