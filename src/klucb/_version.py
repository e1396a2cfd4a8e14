"""The version of the library, and the check on versions of stored data."""

__version__ = "0.3.0"


def check_format(found: object, newest: int) -> None:
    """Refuse stored data whose format version this release does not know."""
    if found not in range(1, newest + 1):
        raise ValueError(
            f"its format version is {found!r}, and klucb {__version__} reads up to version "
            f"{newest}; it needs a newer klucb"
        )
