"""The vector loops, compiled for AVX2."""

include "registry.pxi"
