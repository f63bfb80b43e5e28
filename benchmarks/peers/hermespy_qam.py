"""W1 in HermesPy: its mapper and detector, with NumPy's bits and noise."""

import json
from importlib.metadata import version

import numpy as np
from hermespy.modem.tools.psk_qam_mapping import PskQamMapping
from timing import at_best_batch

rng, mapping = np.random.default_rng(0), PskQamMapping(16)


def error_rate(symbols):
    bits = rng.integers(0, 2, 4 * symbols, dtype=np.uint8)
    noise = rng.normal(0, np.sqrt(0.025 / 2), 2 * symbols).view(complex)
    decided = mapping.detect_bits(mapping.get_symbols(bits) + noise)
    return np.count_nonzero(decided != bits) / bits.size


row = at_best_batch(error_rate, 4, [2**n for n in range(11, 19)])
row["peer_ber"] = row.pop("peer_figure")
print(json.dumps({"peer": f"HermesPy {version('hermespy')}", **row}))
