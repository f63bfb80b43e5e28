"""The process that holds ngspice. `session.py` runs this file as a script, in an empty folder.

A request is a deck, a list of commands and the vectors wanted. The reply has the log of the load,
and the log and vectors of each command. The process ends when its parent's end of standard input
closes, so it cannot outlive a parent that was killed.
"""

import os
import shutil
import sys
import threading
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from PySpice.Spice.NgSpice.Shared import NgSpiceShared, ffi

Log = list[str]


class Ngspice(NgSpiceShared):
    """PySpice's interface, keeping the log for the caller: PySpice raises on harmless lines."""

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


def _end_with_parent(folder: Path) -> None:
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def serve(connection: Connection) -> None:
    try:
        ngspice = Ngspice()
    except OSError as error:
        connection.send(error)
        return
    connection.send(str(ngspice.ngspice_version))
    while True:
        cards, commands, wanted = connection.recv()
        replies: list[tuple[Log, dict[str, np.ndarray]]] = [(ngspice.load(cards), {})]
        for command in commands:
            plot = ngspice.last_plot
            log = ngspice.call(command)
            ngspice.log = []
            replies.append((log, ngspice.vectors(wanted) if ngspice.last_plot != plot else {}))
        connection.send(replies)
        ngspice.call("destroy all")
        ngspice.call("remcirc")


if __name__ == "__main__":
    # The watcher is no daemon, so the folder is removed however `serve` ends.
    threading.Thread(target=_end_with_parent, args=[Path.cwd()]).start()
    with Connection(int(sys.argv[1])) as parent:
        serve(parent)
