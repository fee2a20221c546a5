"""The `fp4check` command, and `python -m fp4check`."""

import os
import signal
import sys

from fp4check._installation import program

_COULD_NOT_CHECK = 3


def main() -> None:
    if not os.environ.get("FP4CHECK_PYTHON"):
        os.environ["FP4CHECK_PYTHON"] = sys.executable
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would outlast the exec.
    try:
        os.execv(program(), ["fp4check", *sys.argv[1:]])
    except (ImportError, OSError) as error:
        print(f"fp4check: cannot start the engine: {error}", file=sys.stderr)
        sys.exit(_COULD_NOT_CHECK)


if __name__ == "__main__":
    main()
