"""The command `whydiff`."""

import sys

from . import _native


def main() -> int:
    return _native.run_command(["whydiff", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
