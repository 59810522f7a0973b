"""8 MiB frames through the edge's recorder, spool and uplink into a real host, beside pyzmq into zarr-python.

The frames are rendered beforehand, since the simulator could not keep up.
"""

import multiprocessing
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import zarr
import zmq

from histostream.daemon.runs import AnalysisView
from histostream.store.reader import StoredRun
from histostream_edge.clock import Clock
from histostream_edge.config import load_rig
from histostream_edge.recorder import Recorder
from histostream_edge.rig import Rig
from histostream_edge.run_queue import Progress, RunQueue
from histostream_edge.sequences.base import Taken
from histostream_edge.sequences.loading import load_sequence
from histostream_edge.service import Service
from histostream_edge.spool import Spool
from histostream_edge.uplink import Uplink
from histostream_edge.worker import Worker
from histostream_protocol.calibration import POLARIMETRIC_CHANNELS
from histostream_protocol.records import Detector, RunOpened
from histostream_sim.launcher import Microscope, free_port
from histostream_sim.optics import Sensor
from histostream_sim.phantom import Phantom
from histostream_sim.tiles import render_tile

SHAPE, TILES = (2048, 2048), 24
PACES_S = (1 / 10, 1 / 30)
"""Between frames. The retarders allow no more than the first; a camera alone gives the second."""
MEGABYTES = TILES * 16 * 2 * SHAPE[0] * SHAPE[1] / 1e6


class Feed:
    """The edge, from the point at which the camera hands over a frame."""

    def __init__(self, scope, frames, dark):
        self.scope, self.frames, self.dark = scope, frames, dark
        self.config = config = load_rig(scope.rig_file)
        self.spool = Spool(config.state_dir / "spool")
        service = Service(Rig(config, Clock()), self.spool)
        link = config.link
        uplink = Uplink(link.host, config.keys, link.host_key, self.spool, service.status, service.handle)
        Worker("uplink").submit(uplink.run)

    def stream(self, tiles, frame_s=0.0, after_tile=lambda run, number: None):
        """Returns the run's folder, and when its first lit frame was handed over."""
        grid = {"rows": tiles // 4, "columns": 4, "first_um": [0, -12000], "overlap": 0.5}
        run = self.scope.submit(samples=[{"id": "slide", "region": {"grid": grid}}])
        queue = RunQueue(self.config.state_dir / "queue")
        queued, calibration = queue.load(queue.runs[0]), self.config.load_calibration()
        sequence = load_sequence(queued.plan, self.config, calibration)
        recorder = Recorder(queued.run, self.spool, queue, Worker("disk"), Clock())
        detector = Detector(pixel_size_um=0.33, saturation=65535, electrons_per_count=0.46)
        about = {"rig": {}, "devices": {}, "calibration": calibration, "software": "", "simulated": True}
        counts = {"tiles": sequence.tiles, "steps": sequence.steps, "field_um": self.config.optics.field_um}
        recorder.open(RunOpened(run=queued.run, plan=queued.plan, detector=detector, **counts, **about))
        self.scope.wait_until(lambda: AnalysisView.load(run).state == "following")
        for step in range(sequence.steps):
            if step == 1:
                began = time.perf_counter()
            capture = sequence.capture(step, 1)
            for index, channel in enumerate(capture.channels):
                time.sleep(frame_s)
                image = self.frames[POLARIMETRIC_CHANNELS.index(channel)] if step else self.dark[index]
                recorder.flush(down_to=8)
                recorder.keep(Taken(capture, index, image, {}))
            recorder.advance(Progress(steps_done=step + 1, take=1))
            after_tile(run, step)
        recorder.close("complete")
        return run, began


def measured_at(run, tiles):
    while AnalysisView.load(run).tiles_measured < tiles:
        time.sleep(0.004)
    return time.perf_counter()


def receive_into_zarr(port, keys, folder, ready):
    array = zarr.create_array(
        folder,
        shape=(16 * TILES, *SHAPE),
        chunks=(1, *SHAPE),
        dtype="uint16",
        compressors=zarr.codecs.BloscCodec(cname="lz4", shuffle="shuffle"),
    )
    with zmq.Context() as context, context.socket(zmq.PULL) as socket:
        socket.curve_server, (socket.curve_publickey, socket.curve_secretkey) = True, keys
        socket.rcvhwm = 16
        socket.bind(f"tcp://127.0.0.1:{port}")
        ready.set()
        for index in range(16 * TILES):
            array[index] = np.frombuffer(socket.recv(copy=False), np.uint16).reshape(SHAPE)
        ready.set()


def peer_s(frames, folder):
    spawn, port, keys = multiprocessing.get_context("spawn"), free_port(), zmq.curve_keypair()
    ready = spawn.Event()
    receiver = spawn.Process(target=receive_into_zarr, args=(port, keys, folder, ready))
    receiver.start()
    with zmq.Context() as context, context.socket(zmq.PUSH) as socket:
        socket.curve_publickey, socket.curve_secretkey = zmq.curve_keypair()
        socket.curve_serverkey, socket.sndhwm = keys[0], 16
        socket.connect(f"tcp://127.0.0.1:{port}")
        ready.wait()
        ready.clear()
        began = time.perf_counter()
        for index in range(16 * TILES):
            socket.send(frames[index % 16], copy=False)
        ready.wait()
        took_s = time.perf_counter() - began
    receiver.join()
    assert np.array_equal(zarr.open_array(folder)[-16:], frames)
    return took_s


def delay(feed, frame_s):
    delays_ms, watcher = [], Worker("watcher")

    def time_to_features(run, tiles):
        last_frame = time.perf_counter()
        if tiles:
            watcher.submit(lambda: delays_ms.append(1000 * (measured_at(run, tiles) - last_frame)))

    run, _ = feed.stream(60, frame_s, after_tile=time_to_features)
    watcher.submit(lambda: None).result()
    median, p99 = np.percentile(delays_ms, [50, 99])
    print(f"last frame to features at {1 / frame_s:.0f} frames/s: {median:.0f} ms, p99 {p99:.0f} ms")
    feed.scope.wait_for_results(run)
    shutil.rmtree(run / "raw")


def main(scratch):
    rng = np.random.default_rng(0)
    frames = render_tile(Phantom(), (300, 300), shape=SHAPE, pixel_size_um=0.33, rng=rng).reshape(16, *SHAPE)
    dark = [Sensor().digitise(np.zeros(SHAPE, np.float32), rng) for _ in range(8)]
    with Microscope(scratch / "lab") as scope:
        feed = Feed(scope.start("sim", "host"), frames, dark)
        for repeat in range(3):
            peer = MEGABYTES / peer_s(frames, scratch / f"peer-{repeat}.zarr")
            os.sync()  # or its unwritten pages would be charged to us
            run, began = feed.stream(TILES)
            ours = MEGABYTES / (measured_at(run, TILES) - began)
            print(
                f"encrypted, durable and analysed {ours:.0f} MB/s; peer {peer:.0f} MB/s; {ours / peer:.2f}x"
            )
            scope.wait_for_results(run)
            stored = StoredRun(run).samples()[0].tiles[-1].read()
            assert np.array_equal(stored.values, frames[[*map(POLARIMETRIC_CHANNELS.index, stored.channels)]])
            os.sync()

        for frame_s in PACES_S:
            delay(feed, frame_s)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
