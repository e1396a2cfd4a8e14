from klucb._input.native import as_count, as_list, checked_array, checked_number, checked_vector

__all__ = ["as_count", "as_list", "checked_array", "checked_number", "checked_vector"]
