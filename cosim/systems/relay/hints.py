"""What the optimiser may do with the relay's keys."""

from cosim.scenarios.hints import Assumption, SearchHints

_TIME_SHARES = ("relay.harvest_fraction", "relay.transmit_share", "pilot_share")
_FULL_DUPLEX = Assumption(
    0.5, "is full duplex: the relay sends while it listens, here with no self-interference"
)


def search_hints(*, has_threshold: bool, estimates_from_pilots: bool) -> SearchHints:
    """`has_threshold` is whether some user's need is an SINR, which ignores the time to send."""
    free_time = (
        "rate_bps_hz in place of threshold_db: at a fixed threshold, time is free. Give a rate, or "
        "optimise the throughput"
    )
    no_use = "an estimator: without one, fewer pilots give no worse a channel estimate"
    unopposed = {
        "pilot_symbols": "a price, and they take no time here: vary pilot_share with an estimator"
    }
    return SearchHints(
        example="relay.harvest_fraction",
        ranges={"relay.transmit_share": (0.001, 1), "pilot_share": (0.001, 0.9)},
        assumptions={"relay.transmit_share": _FULL_DUPLEX},
        unopposed=unopposed | ({} if estimates_from_pilots else {"pilot_share": no_use}),
        unopposed_in_outage=dict.fromkeys(_TIME_SHARES * has_threshold, free_time),
    )
