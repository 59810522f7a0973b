"""The code blocks of the docs, and a terminal to run them in."""

import os
import re
import signal
import subprocess
import sysconfig
from contextlib import ExitStack, suppress
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


def shell_lines(page):
    """Each command of its `sh` blocks, without the comment."""
    text = "".join(blocks(page, "sh")).replace("\\\n", "")
    return [line.partition("  #")[0].strip() for line in text.splitlines()]


class Terminal(ExitStack):
    """Runs the docs' lines in bash. `fill` has what a reader would put for their placeholders."""

    def __init__(self, folder, fill=(), **variables):
        super().__init__()
        self.folder, self.fill = folder, dict(fill)
        self.variables = {"PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])}
        self.variables |= variables

    def filled(self, text):
        return re.sub("|".join(map(re.escape, self.fill)) or "$^", lambda at: str(self.fill[at[0]]), text)

    def start(self, line, **options):
        """It is killed, with all that it started, at the end of the `with` block."""
        options = {"cwd": self.folder, "env": os.environ | self.variables, "text": True, **options}
        process = subprocess.Popen(["bash", "-c", self.filled(line)], start_new_session=True, **options)
        self.enter_context(process)
        self.callback(kill_group, process)
        return process

    def run(self, line, typed=""):
        process = self.start(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        printed, errors = process.communicate(typed)
        assert process.returncode == 0, f"{line}\n{printed}{errors}"
        return printed


def kill_group(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
