"""`cosim examples`."""

from pathlib import Path

from studies.frame import options

_EXAMPLES = Path(__file__).parents[1] / "scenarios"


def examples(out: options.Out = Path("examples")) -> None:
    """Copy the example scenarios and link files into a folder. None there is overwritten."""
    from studies.frame.folder import check_writable, writing

    check_writable(out)
    for example in sorted(path for path in _EXAMPLES.rglob("*.*") if path.suffix != ".pyc"):
        copy = out / example.relative_to(_EXAMPLES)
        if copy.exists() or copy.is_symlink():
            print(f"{copy} is there already, and was left as it is")
            continue
        with writing(copy):
            copy.parent.mkdir(parents=True, exist_ok=True)
            with copy.open("xb") as file:
                file.write(example.read_bytes())
        print(copy)
