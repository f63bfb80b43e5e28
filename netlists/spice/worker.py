"""The process that holds ngspice. `session.py` runs this file as a script, in an empty folder.

A request is a deck, a list of commands and the vectors wanted. The reply has the log of the load,
and the log and vectors of each command. Both are pickled, on standard input and output. The
process ends when its input closes, so it cannot outlive a parent that was killed. It then removes
the folder, but only one that its command line names.
"""

import contextlib
import os
import pickle
import queue
import shutil
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PySpice.Spice.NgSpice.Shared import NgSpiceShared, ffi

Log = list[str]


class Ngspice(NgSpiceShared):
    """PySpice's interface, keeping the log for the caller: PySpice raises on harmless lines."""

    # On Windows PySpice looks for ngspice's scripts under this, and leaves it unset.
    NGSPICE_PATH = Path(NgSpiceShared.LIBRARY_PATH).parent.parent

    def __init__(self) -> None:
        self.log: Log = []
        super().__init__()

    @staticmethod
    def _send_char(message: Any, _id: int, handle: Any) -> int:
        self = ffi.from_handle(handle)
        line = ffi.string(message).decode(errors="replace")
        self.log.append(line)
        self._stdout.append(line.partition(" ")[2])
        return 0

    def call(self, command: str) -> Log:
        self.log = []
        self.clear_output()
        self._ngspice_shared.ngSpice_Command(command.encode())
        return self.log

    def load(self, cards: Sequence[str]) -> Log:
        self.log = []
        try:
            self.load_circuit("\n".join(["* cosim", *cards, ".end"]))
        except NameError:
            self.log.append("stderr Error: the circuit was not loaded")
        return self.log

    def vectors(self, wanted: Sequence[str] | None) -> dict[str, np.ndarray]:
        """Copies of the current plot's vectors. A name is looked up, never run as a command."""
        plot = ffi.string(self._ngspice_shared.ngSpice_CurPlot())
        if wanted is None:
            wanted = self._convert_string_array(self._ngspice_shared.ngSpice_AllVecs(plot))
        found = {}
        for name in wanted:
            # Without the plot's name, ngspice takes the `t` of `t.x1.a` for that of `tran1`.
            info = self._ngspice_shared.ngGet_Vec_Info(plot + b"." + name.encode())
            if info != ffi.NULL and info.v_length:
                real = info.v_compdata == ffi.NULL
                dtype = np.dtype(float if real else complex)
                data = info.v_realdata if real else info.v_compdata
                found[name] = np.frombuffer(ffi.buffer(data, info.v_length * dtype.itemsize), dtype)
                found[name] = found[name].copy()
        return found


def serve(requests: queue.SimpleQueue, replies: BinaryIO) -> None:
    def send(reply: object) -> None:
        replies.write(pickle.dumps(reply))
        replies.flush()

    try:
        ngspice = Ngspice()
    except OSError as error:
        send(error)
        return
    # Older versions cut a diode's M to 0.9. The name has capitals, which a `.spiceinit` would lose.
    ngspice.call("set DIOgradingCoeffMax=1e3")
    send(str(ngspice.ngspice_version))
    while True:
        cards, commands, wanted = requests.get()
        found: list[tuple[Log, dict[str, np.ndarray]]] = [(ngspice.load(cards), {})]
        for command in commands:
            plot = ngspice.last_plot
            log = ngspice.call(command)
            ngspice.log = []
            found.append((log, ngspice.vectors(wanted) if ngspice.last_plot != plot else {}))
        send(found)
        ngspice.call("destroy all")
        ngspice.call("remcirc")


def _listen(pipe: BinaryIO, requests: queue.SimpleQueue, folder: Path) -> None:
    """Pass on requests until the parent has gone, and then end, whatever ngspice is doing."""
    with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            requests.put(pickle.load(pipe))
    os.chdir(folder.parent)  # Windows removes no folder that a process is in.
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def main(folder: Path) -> None:
    if hasattr(os, "setsid"):
        os.setsid()  # Ctrl-C goes to the parent alone, which then cleans up.
    incoming, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # ngspice neither reads the requests nor prints among the replies.
    for standard in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), standard)
    requests: queue.SimpleQueue = queue.SimpleQueue()
    # The listener is no daemon, so the folder is removed however `serve` ends.
    threading.Thread(target=_listen, args=[incoming, requests, folder]).start()
    with replies:
        serve(requests, replies)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--own-folder", folder]:
            main(Path(folder))
        case _:
            sys.exit("only netlists.spice.session starts this script")
