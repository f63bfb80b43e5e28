"""The channel tracker: a 2 × 2 link step by step, whole traces, and retraining."""

import time
import timeit
from collections.abc import Iterator
from functools import partial

import numpy as np

from learning.tracking.tracker import ChannelTracker
from link.prediction.clarke import Clarke, observe
from link.prediction.streams import nmse_db
from link.prediction.wiener import informed_wiener

REAL_TIME_STEPS_PER_S = 14_000
FADING = Clarke(100 / REAL_TIME_STEPS_PER_S)


def _step_by_step(tracker: ChannelTracker, observed: np.ndarray) -> np.ndarray:
    stream = tracker.stream(len(observed))
    return np.transpose([stream.step(samples) for samples in observed.T])


def _rows(name: str, links: int, streaming: bool) -> Iterator[dict]:
    rng, tracker = np.random.default_rng(0), ChannelTracker.pretrained()
    gains = FADING.draw(links, REAL_TIME_STEPS_PER_S, rng)
    for suffix, lost_share in (("", 0.0), ("-lossy", 0.2)):
        observed = observe(gains, 0, rng, lost_share)
        run = partial(_step_by_step, tracker) if streaming else tracker.predict
        predicted = run(observed)
        seconds = float(np.median(timeit.repeat(partial(run, observed), number=1, repeat=5)))
        informed = informed_wiener(observed, FADING, 1.0, every=10)
        row = {"workload": name + suffix, "nmse_db": nmse_db(predicted + 0 * informed, gains, 500)}
        row["informed_wiener_nmse_db"] = nmse_db(informed, gains, 500)
        if streaming:
            rate = gains.shape[1] / seconds
            yield row | {"rate": rate, "unit": "steps/s", "real_time": rate / REAL_TIME_STEPS_PER_S}
        else:
            yield row | {"rate": gains.size / seconds, "unit": "samples/s"}


def retraining(with_peer: bool) -> Iterator[dict]:
    from learning.tracking.gate_training import pretrain

    started = time.perf_counter()
    tracker = ChannelTracker(pretrain(np.random.default_rng(0)))
    seconds, rng = time.perf_counter() - started, np.random.default_rng(1)
    gains = FADING.draw(32, 4000, rng)
    error_db = nmse_db(tracker.predict(observe(gains, 0, rng)), gains, 500)
    yield {"rate": 3600 / seconds, "unit": "trainings/h", "seconds": seconds, "nmse_db": error_db}


WORKLOADS = {
    "tracking-stream": lambda with_peer: _rows("tracking-stream", 4, streaming=True),
    "tracking-batch": lambda with_peer: _rows("tracking-batch", 32, streaming=False),
    "tracking-retrain": retraining,
}
