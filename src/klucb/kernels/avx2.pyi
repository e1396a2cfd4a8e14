ROUTINES: bytes
FAMILIES: dict[str, bytes]
