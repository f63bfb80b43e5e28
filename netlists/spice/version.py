"""A script that sends ngspice's version as a worker does, in a tenth of a worker's start-up time.

A run that finds all its results in the cache needs nothing else of ngspice.
"""

import ctypes
import os
import pickle
import re


def version() -> str:
    lines: list[bytes] = []

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_int, ctypes.c_void_p)
    def listen(line: bytes, *_: object) -> int:
        lines.append(line)
        return 0

    ngspice = ctypes.CDLL(os.environ["NGSPICE_LIBRARY_PATH"])
    ngspice.ngSpice_Init(listen, *[None] * 6)
    ngspice.ngSpice_Command(b"version -f")
    return re.findall(rb"\*\* ngspice-(\d+)", b"\n".join(lines))[-1].decode()


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "wb") as reply:
        os.dup2(os.open(os.devnull, os.O_RDWR), 1)
        pickle.dump(version(), reply)
