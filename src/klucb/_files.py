from klucb._input.files import Arrays, File, Header, reading, write

__all__ = ["Arrays", "File", "Header", "reading", "write"]
