"""Retrain the channel tracker that ships with the package."""

import argparse
from pathlib import Path

import numpy as np

from learning.tracking.gate_training import pretrain
from learning.tracking.tracker import PRETRAINED, ChannelTracker
from studies.frame.console import progress_bar


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=PRETRAINED, help="the file to write")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if not arguments.out.parent.is_dir():
        parser.error(f"there is no folder {arguments.out.parent}")
    with progress_bar() as progress:
        weights = pretrain(np.random.default_rng(arguments.seed), progress=progress)
    ChannelTracker(weights).save(arguments.out)
    print(f"Wrote {arguments.out}")


if __name__ == "__main__":
    main()
