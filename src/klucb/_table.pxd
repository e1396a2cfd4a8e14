from klucb._input.native cimport Rows, line_up
