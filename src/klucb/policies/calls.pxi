# For the public methods: checking arms, and running a choice that may take long.


cdef inline int no_such_arm(const Table* table, Py_ssize_t arm, str where) except -1:
    raise IndexError(
        f"there is no arm {arm}{where}: the policy has {table.n_arms} arms, numbered from 0"
    )


cdef inline int check_arms(const Table* table, cnp.ndarray arms, object rows) except -1:
    """Arms are never taken away, so this needs no lock."""
    cdef Py_ssize_t* numbers = integers(arms)
    cdef Py_ssize_t i, strays = 0, last = table.n_arms - 1
    for i in range(cnp.PyArray_SIZE(arms)):
        strays |= numbers[i] | <Py_ssize_t>(<size_t>last - <size_t>numbers[i])
    if strays < 0:
        for i in range(cnp.PyArray_SIZE(arms)):
            if not 0 <= numbers[i] <= last:
                no_such_arm(table, numbers[i], "" if rows is None else rows.where(i))
    return 0


cdef inline cnp.ndarray listing(const Table* table, object candidates):
    """The candidates as an array of arms that exist, or None. There is at least one to choose."""
    if candidates is None:
        if table.n_arms == 0:
            raise ValueError("the policy has no arms: give n_arms, or call add_arm()")
        return None
    cdef cnp.ndarray arms = as_arms(candidates)
    if cnp.PyArray_SIZE(arms) == 0:
        raise ValueError("candidates is empty: there is no arm to choose from")
    check_arms(table, arms, None)
    return arms


# Writes up to `size` arms, and gives how many.
ctypedef Py_ssize_t (*Choice)(
    Player player, const Py_ssize_t* candidates, Py_ssize_t n, Py_ssize_t size, Py_ssize_t* arms
) except -1 nogil


cdef inline Py_ssize_t call_rank(
    Player player, const Py_ssize_t* candidates, Py_ssize_t n, Py_ssize_t size, Py_ssize_t* arms
) except -1 nogil:
    return player.rank(candidates, n, size, arms, NULL)


cdef inline Py_ssize_t call_select_many(
    Player player, const Py_ssize_t* candidates, Py_ssize_t n, Py_ssize_t size, Py_ssize_t* arms
) except -1 nogil:
    return player.select_many(candidates, n, size, arms)


cdef inline Py_ssize_t run(
    object lock, Player player, Choice choice, cnp.ndarray listed, Py_ssize_t size, Py_ssize_t* arms
) except -1:
    """A choice that is long, or runs the user's code, is made unlocked on a private copy."""
    cdef Py_ssize_t n = player.table.n_arms if listed is None else cnp.PyArray_SIZE(listed)
    cdef bint searches = player.chooser.search.tracks and player.rule.is_index
    cdef double scores = <double>size * (min(n, 20) if searches else n)
    if not player.calls_python and (
        effort(player.rule.model, scores) < 1e8 or scores < 10 * player.table.n_arms
    ):
        with cython.critical_section(lock):
            return choice(player, NULL if listed is None else integers(listed), n, size, arms)

    if listed is not None:
        listed = listing(player.table, listed.copy())  # out of other threads' reach
    cdef const Py_ssize_t* candidates = NULL if listed is None else integers(listed)
    cdef Player twin
    with cython.critical_section(lock):
        twin, player.spare = player.spare, None
    if twin is None:
        twin = player.blank()
    cdef Stream end, detour
    with cython.critical_section(lock):
        twin.copy_from(player, True)
        end = player.stream
        player.stream = detour = lane(end, <uint64_t>1 << 56)  # for calls in the meantime
    twin.chooser.search.interruptible = True
    try:
        with nogil:
            size = choice(twin, candidates, n, size, arms)
        end = twin.stream
    finally:
        with cython.critical_section(lock):
            if player.stream.position == detour.position:
                player.stream = end
            if player.calls_python:
                player.spare = twin
    return size
