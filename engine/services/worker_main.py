"""The program of a worker process: it calls functions for the engine, a line of JSON each."""

import os
import sys
import threading
import time
import traceback
from io import TextIOWrapper
from pkgutil import resolve_name
from typing import cast

import msgspec


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def serve() -> None:
    # The engine's time-out dies with it, so a killed engine must not leave a busy worker behind.
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    # Outside code may print or read, which must not touch the pipes to the engine.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(sys.stderr.fileno(), 1)
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    for line in requests:
        function, *arguments = msgspec.json.decode(line)
        try:
            answer = b"+" + msgspec.json.encode(resolve_name(function)(*arguments))
        except (Exception, SystemExit):
            answer = b"-" + msgspec.json.encode(traceback.format_exc(limit=-3))
        answers.write(answer + b"\n")
        answers.flush()


if __name__ == "__main__":
    serve()
