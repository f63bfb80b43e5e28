"""Retrain the PAPR autoencoder that ships with the package."""

import argparse
from dataclasses import replace
from pathlib import Path

from learning.papr.autoencoder import PRETRAINED
from learning.papr.training import POLISH, Recipe, train
from studies.frame.console import progress_bar


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=PRETRAINED, help="the file to write")
    parser.add_argument("--checkpoint", type=Path, help="a file to keep, and to resume from")
    options = ("papr_weight", "steps", "seed")
    for name in options:
        default = getattr(Recipe, name)
        parser.add_argument(f"--{name.replace('_', '-')}", type=type(default), default=default)
    arguments = parser.parse_args()
    if not arguments.out.parent.is_dir():
        parser.error(f"there is no folder {arguments.out.parent}")
    try:
        recipe = Recipe(**{name: getattr(arguments, name) for name in options})
        with progress_bar() as progress:
            model = train(recipe, checkpoint=arguments.checkpoint, progress=progress)
            heavier = recipe.papr_weight * POLISH.papr_weight / Recipe.papr_weight
            steps = max(1, recipe.steps * POLISH.steps // Recipe.steps)
            polish = replace(POLISH, papr_weight=heavier, steps=steps, seed=recipe.seed + 1)
            model = train(polish, start=model, progress=progress)
        model.save(arguments.out)
    except ValueError as error:
        parser.error(str(error))
    print(f"Wrote {arguments.out}")


if __name__ == "__main__":
    main()
