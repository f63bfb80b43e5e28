"""Run workloads on one thread, and print a JSON line for each.

Every module of this package may define `WORKLOADS`, which maps a name to a function that takes
`with_peer` and yields rows: `workload`, `rate`, `unit`, an accuracy figure and, with a peer, `peer`
and `peer_rate`. A row without `workload` or `ratio` gets them here.
"""

import argparse
import importlib
import json
import os
import pkgutil
from collections.abc import Callable, Iterable

import benchmarks

Workload = Callable[[bool], Iterable[dict]]


def find_workloads() -> dict[str, Workload]:
    workloads: dict[str, Workload] = {}
    for found in pkgutil.iter_modules(benchmarks.__path__):
        if not found.name.startswith("_"):
            module = importlib.import_module(f"benchmarks.{found.name}")
            workloads |= getattr(module, "WORKLOADS", {})
    return dict(sorted(workloads.items()))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("workload", nargs="?", help="one workload, or W2 for all of W2-...")
    parser.add_argument("--no-peer", action="store_true", help="time only this product")
    arguments = parser.parse_args()
    # Libraries read these as they load, and child processes inherit them.
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = "1"

    workloads = find_workloads()
    prefix = f"{arguments.workload}-".lower() if arguments.workload else ""
    chosen = [name for name in workloads if f"{name}-".lower().startswith(prefix)]
    if not chosen:
        parser.error(f"no workload {arguments.workload}: choose from {', '.join(workloads)}")
    for name in chosen:
        for measured in workloads[name](not arguments.no_peer):
            row = {"workload": name, **measured}
            if row.get("peer_rate"):
                row.setdefault("ratio", row["rate"] / row["peer_rate"])
            print(json.dumps(row, default=float), flush=True)


if __name__ == "__main__":
    main()
