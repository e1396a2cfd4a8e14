"""`python -m klucb`."""

import sys

from klucb.cli import main

sys.exit(main())
