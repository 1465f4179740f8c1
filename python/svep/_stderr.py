"""The binary's stderr, shown on `sys.stderr` as it comes. A notebook sees only the latter."""

import codecs
import errno
import os
import selectors
import shutil
import sys
import termios
import tty
from typing import Self

ERASE_LINE = "\x1b[2K"


class Relay:
    """Where someone is watching, the channel is a terminal, so that svep draws its progress bar."""

    def __init__(self, quiet: bool) -> None:
        self.text = ""
        self._quiet = quiet
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        watched = not quiet and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        outlet, inlet = terminal() if watched else os.pipe()
        self._outlet, self.inlet = os.fdopen(outlet, "rb", 0), os.fdopen(inlet, "wb", 0)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._outlet, selectors.EVENT_READ)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._selector.close()
        self._outlet.close()
        self.inlet.close()

    def hand_over(self) -> None:
        """Leaves the inlet to the process, whose exit then ends the stream."""
        self.inlet.close()

    def pass_on(self, timeout_s: float) -> bool:
        """Passes on what arrives within the timeout. False at the end of the stream."""
        if not self._selector.select(timeout_s):
            return True
        try:
            data = self._outlet.read(1 << 16)
        except OSError as error:
            # This is how a terminal ends on Linux.
            if error.errno != errno.EIO:
                raise
            return False
        text = self._decoder.decode(data)
        self.text += text
        if not self._quiet:
            # A notebook knows carriage returns, but not the code that erases a line.
            blank = " " * shutil.get_terminal_size().columns + "\r"
            print(text.replace(ERASE_LINE, blank), end="", file=sys.stderr, flush=True)
        return bool(data)


def terminal() -> tuple[int, int]:
    outlet, inlet = os.openpty()
    tty.setraw(inlet)
    columns, lines = shutil.get_terminal_size()
    termios.tcsetwinsize(inlet, (lines, columns))
    return outlet, inlet
