"""Reading the text files that users save: netlists, scenarios and tables."""

from pathlib import Path

import charset_normalizer

from netlists.errors import InputError

MAX_FILE_BYTES = 64 * 2**20


def read_text(path: Path) -> str:
    """Read a text file in any of the encodings that SPICE programs and instruments write.

    Parameters
    ----------
    path : Path
        A UTF-8, UTF-16 or Windows-1252 file of up to 64 MiB.

    Returns
    -------
    str
        Its text.

    Raises
    ------
    ValueError
        If it is missing, unreadable, too large or not text.
    """
    try:
        if not path.is_file():
            raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    matches = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "utf_16_le", "cp1252"], threshold=0.9
    )
    if not matches:
        raise InputError(f"{path} is not a text file")
    # The ranking is made for prose, and puts the symbols of a short UTF-8 file down to Windows.
    return str(min(matches, key=lambda match: match.encoding != "utf_8" or "\0" in str(match)))
