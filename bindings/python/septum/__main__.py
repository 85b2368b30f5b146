"""The `septum` command. It is the one that Cargo builds, with ROOT files too."""

import signal
import sys

from . import _native


def main() -> None:
    """Runs the command with this process's arguments, and exits."""
    # The command handles Ctrl-C itself, and Python's handler would only note it.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main(["septum", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
