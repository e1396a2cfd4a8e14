"""`python -m klucb`."""

import sys

from klucb.cli import main

if __name__ == "__main__":
    sys.exit(main())
