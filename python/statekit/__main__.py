"""``python -m statekit``."""

import sys

from statekit._cli import main

if __name__ == "__main__":
    sys.exit(main())
