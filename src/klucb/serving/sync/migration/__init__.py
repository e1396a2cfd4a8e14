"""All that is known of store layouts 1 and 2, and of their tokens (docs/formats.md)."""
