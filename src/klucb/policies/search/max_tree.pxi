# The largest of many keys, kept up to date. Each node holds the largest of eight below it, and how
# many leaves have that key. So one random number picks evenly among them, as a scan would.

cdef enum:
    WIDTH = 8
    LEVELS = 10  # enough for MOST_ARMS


# Each level is padded to whole blocks with keys of -inf, which stand for no arm.
cdef struct MaxTree:
    double* keys[LEVELS]  # level 0 has the leaves
    int* ties[LEVELS]  # above the leaves
    Py_ssize_t size
    int top  # the level of the root


cdef void release_tree(MaxTree* tree) noexcept nogil:
    cdef int level
    for level in range(LEVELS):
        release(tree.keys[level])
        release(tree.ties[level])


cdef int resize_tree(MaxTree* tree, Py_ssize_t size) except -1 nogil:
    """Have this many leaves. New ones are absent. If there are fewer now, `mend` them all."""
    cdef Py_ssize_t i, padded, had = min(tree.size, size), nodes = size
    cdef int level = 0, old_top = tree.top
    while True:
        padded = max((nodes + WIDTH - 1) // WIDTH, 1) * WIDTH
        reserve(&tree.keys[level], padded)
        reserve(&tree.ties[level], padded if level else 0)
        for i in range(had if level <= old_top else 0, padded):
            tree.keys[level][i] = -INFINITY
        if level and nodes == 1:
            break
        level, nodes, had = level + 1, padded // WIDTH, (had + WIDTH - 1) // WIDTH
    tree.size, tree.top = size, level
    mend(tree, 0, 1)
    return 0


cdef inline void mend_node(MaxTree* tree, int level, Py_ssize_t node) noexcept nogil:
    cdef const double* keys = tree.keys[level - 1] + WIDTH * node
    cdef double key = max(
        max(max(keys[0], keys[1]), max(keys[2], keys[3])),
        max(max(keys[4], keys[5]), max(keys[6], keys[7])),
    )
    cdef int i, ties = 0
    if level == 1:
        for i in range(WIDTH):
            ties += keys[i] == key
    elif key > -INFINITY:
        for i in range(WIDTH):
            ties += tree.ties[level - 1][WIDTH * node + i] & -<int>(keys[i] == key)
    tree.keys[level][node], tree.ties[level][node] = key, ties


cdef void mend(MaxTree* tree, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Bring the nodes above these leaves up to date."""
    cdef Py_ssize_t node
    cdef int level
    for level in range(1, tree.top + 1):
        start, stop = start // WIDTH, (stop + WIDTH - 1) // WIDTH
        for node in range(start, stop):
            mend_node(tree, level, node)


cdef inline void set_key(MaxTree* tree, Py_ssize_t leaf, double key) noexcept nogil:
    """It climbs only for as long as the old key or the new is the largest."""
    cdef double higher = max(key, tree.keys[0][leaf])
    cdef int level
    tree.keys[0][leaf] = key
    for level in range(1, tree.top + 1):
        leaf //= WIDTH
        if higher < tree.keys[level][leaf]:
            return
        mend_node(tree, level, leaf)


cdef inline double largest_key(const MaxTree* tree) noexcept nogil:
    return tree.keys[tree.top][0]


cdef inline int tied_leaf(const MaxTree* tree, Py_ssize_t rank) noexcept nogil:
    """Of the leaves with the largest key, the one of this rank."""
    cdef double key = largest_key(tree)
    cdef Py_ssize_t i, ties, passed, skipped, node = 0
    cdef int level
    for level in range(tree.top - 1, -1, -1):
        node, ties, passed, skipped = WIDTH * node, 0, 0, 0
        for i in range(node, node + WIDTH - 1):  # with no branch, as the way cannot be predicted
            ties += (tree.ties[level][i] if level else 1) & -<int>(tree.keys[level][i] == key)
            passed += ties <= rank
            skipped = ties if ties <= rank else skipped
        node, rank = node + passed, rank - skipped
    return <int>node


cdef inline int winning_leaf(const MaxTree* tree, Stream* stream) noexcept nogil:
    """A leaf with the largest key, of which there must be one. Ties break at random."""
    return tied_leaf(tree, below(stream, tree.ties[tree.top][0]))


cdef int leaves_reaching(
    const MaxTree* tree, int level, Py_ssize_t node, double threshold, int* leaves
) noexcept nogil:
    """Write the leaves below a node whose keys reach a finite threshold, and give their number."""
    cdef Py_ssize_t child
    cdef int n = 0
    for child in range(WIDTH * node, WIDTH * (node + 1)):
        if tree.keys[level - 1][child] < threshold:
            continue
        if level > 1:
            n += leaves_reaching(tree, level - 1, child, threshold, leaves + n)
        else:
            leaves[n] = <int>child
            n += 1
    return n
