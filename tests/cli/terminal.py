"""A command at a pseudo-terminal."""

import os
import pty
import select
import subprocess
from contextlib import contextmanager


class Terminal:
    def __init__(self, process, descriptor):
        self.process, self._descriptor, self._unread = process, descriptor, b""

    def expect(self, text):
        """Wait for `text`, and return what came before it."""
        while text.encode() not in self._unread:
            assert select.select([self._descriptor], [], [], 60)[0], f"no {text!r} after {self._unread!r}"
            self._unread += os.read(self._descriptor, 4096)
        before, _, self._unread = self._unread.partition(text.encode())
        return before.decode()

    def type(self, line):
        os.write(self._descriptor, f"{line}\n".encode())


@contextmanager
def at_terminal(command):
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True) as process:
        try:
            yield Terminal(process, ours)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
