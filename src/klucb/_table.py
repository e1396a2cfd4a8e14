from klucb._input.native import line_up

__all__ = ["line_up"]
