import importlib
import os
import platform
import sys

os.environ["KLUCB_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import klucb
from benchmarks import timing

# Serving is first, while the heap is small: the peers' imports would lengthen the GC's pauses.
SECTIONS = (
    "serving stores fleet clicks lock_in untidy functions empirical policies forgetting "
    "conclusions experiments simulation"
)

print(f"klucb {klucb.__version__}, {klucb.SIMD}, Python {platform.python_version()}")
for section in sys.argv[1:] or SECTIONS.split():
    importlib.import_module(f"benchmarks.{section}").main()
print(f"\nMissed targets: {'; '.join(timing.MISSED) or 'none'}")
