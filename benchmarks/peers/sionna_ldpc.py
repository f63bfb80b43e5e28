"""W4 in Sionna. The argument is a file with the code's edges, and frames with their LLRs."""

import json
import sys
from importlib.metadata import version

import numpy as np
import scipy.sparse
import torch
from sionna.phy.fec.ldpc import LDPCBPDecoder
from timing import at_best_batch

torch.set_num_threads(1)
torch.set_grad_enabled(False)

given = np.load(sys.argv[1])
checks = scipy.sparse.csr_matrix((np.ones(given["checks"].size), (given["checks"], given["bits"])))
decoder = LDPCBPDecoder(checks, num_iter=25)
# Sionna's LLRs are above 0 for bit 1.
llr, sent = torch.from_numpy(-given["llr"]), torch.from_numpy(given["sent"])


def error_rate(batch):
    return float((decoder(llr[:batch])[:, : sent.shape[1]] != sent[:batch]).float().mean())


row = at_best_batch(error_rate, sent.shape[1], [1, 2, 4, 8, 16])
row["peer_ber"] = row.pop("peer_figure")
print(json.dumps({"peer": f"Sionna {version('sionna-no-rt')}", **row}))
