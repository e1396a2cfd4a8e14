from klucb._input.native cimport (
    HUGE_INPUT, TINY_INPUT, as_arm, as_arms, as_count, as_doubles, as_list, as_number, as_vector,
    check_all, convert_number, doubles, integers, is_number, new_vector, refuse,
)
