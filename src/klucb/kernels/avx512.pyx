"""The vector loops, compiled for AVX-512."""

include "registry.pxi"
