AVAILABLE: tuple[str, ...]
SIMD: str

def usable_cores() -> int: ...
