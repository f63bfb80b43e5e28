"""One way of timing, for this product and for its peers."""

import time
from collections.abc import Callable


def millions_per_second(call: Callable[[], object], units: int, seconds: float = 1.0) -> float:
    """The rate of a `call` that does `units` of work, over `seconds`, after a warm-up."""
    call()
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        call()
        calls += 1
    return calls * units / elapsed / 1e6


def at_best_batch(call: Callable[[int], float], units: int, batches: list[int]) -> dict:
    """The best rate of `call(batch)`, which does `units` an item, and its mean result."""
    figures = []
    rates = {
        batch: millions_per_second(lambda n=batch: figures.append((n, call(n))), batch * units)
        for batch in batches
    }
    best = max(rates, key=rates.get)
    mean = sum(n * figure for n, figure in figures) / sum(n for n, _ in figures)
    return {"peer_rate": rates[best], "peer_batch": best, "peer_figure": float(mean)}
