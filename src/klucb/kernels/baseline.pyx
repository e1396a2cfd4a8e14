"""The vector loops, compiled for the instructions that every CPU of the platform has: SSE2, or NEON."""

include "registry.pxi"
