"""`cosim cache`."""

from typing import Annotated

import typer


def cache(clear: Annotated[bool, typer.Option("--clear", help="Empty it.")] = False) -> None:
    """Show where the cache of simulations is and how full, or empty it."""
    from cosim.cache_space import cache_folder, clear_cache, entries, limit_bytes

    if clear:
        print(f"Freed {clear_cache() / 1e6:.1f} MB")
    sizes = [entry.size_bytes for entry in entries(cache_folder())]
    print(
        f"{cache_folder()} holds {len(sizes):,} entries, {sum(sizes) / 1e6:.1f} MB of at most "
        f"{limit_bytes() / 1e6:g} MB. COSIM_CACHE_DIR and COSIM_CACHE_LIMIT_MB change these."
    )
