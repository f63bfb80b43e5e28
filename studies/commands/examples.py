"""`cosim examples`."""

from pathlib import Path

from studies.frame import options

_EXAMPLES = Path(__file__).parents[1] / "scenarios"
_CARDS = Path(__file__).parents[2] / "netlists" / "models" / "cmos45_lp.lib"


def examples(out: options.Out = Path("examples")) -> None:
    """Copy the example scenarios, boards and link files into a folder. None is overwritten."""
    from studies.frame.folder import check_writable, writing

    check_writable(out)
    own = sorted(path for path in _EXAMPLES.rglob("*.*") if path.suffix != ".pyc")
    copies = {path: out / path.relative_to(_EXAMPLES) for path in own}
    for example, copy in (copies | {_CARDS: out / "boards" / _CARDS.name}).items():
        if copy.exists() or copy.is_symlink():
            print(f"{copy} is there already, and was left as it is")
            continue
        with writing(copy):
            copy.parent.mkdir(parents=True, exist_ok=True)
            with copy.open("xb") as file:
                file.write(example.read_bytes())
        print(copy)
