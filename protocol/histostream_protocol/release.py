"""What runs, results and models record of the software that made them."""

from functools import cache
from importlib.metadata import version


@cache
def software() -> str:
    return f"histostream {version('histostream')}"
