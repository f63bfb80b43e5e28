"""Retrain the shipped rate selector, on channels that it labels by decoding."""

import argparse
from pathlib import Path

from cosim import Runner
from learning.rates.selector import PRETRAINED
from studies.frame.console import progress_bar
from studies.papers.rate_adaptation.labels import train_selector


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=PRETRAINED, help="the file to write")
    parser.add_argument("--jobs", type=int, help="cores to use; all by default")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if not arguments.out.parent.is_dir():
        parser.error(f"there is no folder {arguments.out.parent}")
    with progress_bar() as progress:
        selector = train_selector(Runner(arguments.jobs, progress=progress), seed=arguments.seed)
    selector.save(arguments.out)
    print(f"Wrote {arguments.out}, with a margin of {selector.margin_db():.3f} dB")


if __name__ == "__main__":
    main()
