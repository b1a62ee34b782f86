"""The command line: a thin layer over `Catalogue`.

This module imports almost nothing, so that signals are handled from the first moment.
"""

import gc
import signal
import sys

# Each unwinds the program as Ctrl-C does. Windows has no SIGHUP.
_ENDINGS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def main() -> None:
    received: list[int] = []

    def interrupt(number: int, _frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    before = {ending: signal.getsignal(ending) for ending in _ENDINGS}
    try:
        for ending, handler in before.items():
            if handler != signal.SIG_IGN:  # as under nohup
                signal.signal(ending, interrupt)
        from shingle.cli.program import run

        run()
    except BaseException:
        if not received:  # else it is the interruption, in whatever form a library gave it
            raise
    finally:
        for ending, handler in before.items():  # nothing is left to unwind
            signal.signal(ending, signal.SIG_DFL if handler != signal.SIG_IGN else handler)
    if received:
        gc.collect()  # closes the generators that own workers and temporary folders
        sys.exit(128 + received[0])


def __getattr__(name: str) -> object:
    if name != "application":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from shingle.cli.program import application

    return application
