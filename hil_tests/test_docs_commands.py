"""The docs' commands that need a microscope, as they are written. The simulator stands in for the devices."""

import re
import shutil
import subprocess
import time

from pages import ROOT, Terminal, shell_lines
from support import row

from histostream_sim.holder import TENDON_UM
from histostream_sim.launcher import edit_toml, free_port

SMALL = {"optics.field_px": [64, 64], "optics.pixel_size_um": 1.0}
SHORT = {"samples": row(1), "acquire.exposure_s": 0.005, "analyse.block": 32}
AS_SERVICE = "sudo -iu histostream "


def simulate(terminal, link):
    """Leaves a rig.simulated.toml that reaches the emulators."""
    edit_toml(terminal.folder / "rig.toml", {**SMALL, "link.host": link})
    edit_toml(terminal.folder / "plan.toml", SHORT)
    (terminal.folder / "sim.toml").write_text("readout_s = 0.005")
    simulator = terminal.start(shell_lines("docs/simulator.md")[0], stdout=subprocess.PIPE)
    advice = next(line for line in simulator.stdout if line.startswith("Now run"))
    assert advice.strip().endswith(shell_lines("docs/simulator.md")[1])
    shutil.copy(terminal.folder / "rig.simulated.toml", terminal.folder / "rig.toml")


def wait_for_edge(terminal, status="histostream status"):
    while "idle" not in terminal.start(status, stdout=subprocess.PIPE).communicate()[0]:
        time.sleep(0.5)


def test_a_rig_is_connected_checked_shared_and_revoked(tmp_path):
    init, enter, check, calibrate, edge, serve, run = shell_lines("docs/rig.md")
    link = f"tcp://127.0.0.1:{free_port()}"
    with Terminal(tmp_path) as terminal:
        terminal.run(init)
        terminal.folder /= enter.removeprefix("cd ")
        tendon = {"checks.tendon": {"position_um": TENDON_UM, "acquire": {"exposure_s": 0.02}}}
        edit_toml(terminal.folder / "host.toml", {"link": link, "api_port": free_port(), **tendon})
        simulate(terminal, link)
        assert "FAIL" not in terminal.run(check)
        terminal.run(calibrate, typed="\n\n")
        terminal.start(edge)
        terminal.start(serve)
        wait_for_edge(terminal)
        assert "report.html" in terminal.run(run)

        for line in shell_lines("docs/checks.md")[:2]:
            assert "pass" in terminal.run(line, typed="y\n")
        assert "night-shift" in [terminal.run(line) for line in shell_lines("docs/api.md")][2]
        (who_did_what,) = shell_lines("docs/monitoring.md")
        assert terminal.run(who_did_what).count("\tsubmit\t") == 2

        key, pair, revoke = shell_lines("docs/always-on.md")
        terminal.run("histostream pair --revoke local")
        terminal.fill["KEY"] = terminal.run(key).strip()
        assert terminal.run(pair).splitlines()[-1] in (terminal.folder / "rig.toml").read_text()
        terminal.run(revoke)
        assert "None is paired" in terminal.run("histostream pair")


def started_by(unit):
    return re.search("ExecStart=/opt/histostream/bin/(.*)", (ROOT / "deploy/systemd" / unit).read_text())[1]


def test_a_host_an_edge_and_a_client_are_deployed_apart(tmp_path):
    """All but what makes users and services of the machine, and the calibration of the test above."""
    lines = shell_lines("docs/deploy.md")
    ours = [line.removeprefix(AS_SERVICE) for line in lines if line.startswith(AS_SERVICE)]
    certify, init, check, _, key, pair, token = ours
    *variables, status, run = lines[-4:]
    link, port = f"tcp://127.0.0.1:{free_port()}", free_port()
    fill = {"host.lab.example": "localhost", "7340": port}
    folders = [tmp_path / name for name in ("host", "edge", "client")]
    for folder in folders:
        folder.mkdir()
    with (
        Terminal(folders[0], fill) as host,
        Terminal(folders[1], fill) as edge,
        Terminal(folders[2], fill) as client,
    ):
        (host.folder / "host.toml").write_text(host.filled((ROOT / "deploy/host.toml").read_text()))
        edit_toml(host.folder / "host.toml", {"link": link, "api_address": "127.0.0.1", "api_port": port})
        edit_toml(host.folder / "host.toml", {"min_free_gb": 0})
        host.run(certify)
        host.start(started_by("histostream-host.service"))

        edge.run(init)
        simulate(edge, link)
        edge.run(check)
        host.fill["KEY"] = edge.run(key).strip()
        edit_toml(edge.folder / "rig.toml", {"link.host_key": host.run(pair).split('"')[-2]})
        edge.start(started_by("histostream-edge.service"))
        wait_for_edge(host)

        shutil.copy(host.folder / "tls.crt", client.folder)
        shutil.copy(edge.folder / "plan.toml", client.folder)
        printed = client.run(" && ".join([*variables, status, run]), typed=host.run(token))
        assert "bench-1" in printed
        assert f"report: https://localhost:{port}/" in printed
