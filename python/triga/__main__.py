"""The commands of the wheel, which hand over to the program inside the package."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from triga._libraries import explain_missing_library, find_vendor_libraries


def main() -> None:
    program = Path(__file__).parent / "bin" / "triga"
    trial = subprocess.run([program, "--version"], capture_output=True, text=True)
    if advice := explain_missing_library(trial.stderr):
        sys.exit(advice)
    for backend, library in find_vendor_libraries().items():
        os.environ.setdefault(f"TRIGA_{backend.upper()}_LIBRARY", str(library))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited.
    os.execv(program, sys.argv)  # With our name, which tells it when to be circle-partitioner.


if __name__ == "__main__":
    main()
