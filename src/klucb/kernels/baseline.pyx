"""The vector loops, compiled for what every CPU of the platform has: SSE2, or NEON."""

include "registry.pxi"
