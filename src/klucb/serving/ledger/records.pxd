# One event of an item, and its bytes in a page or a token (docs/formats.md).

from libc.stdint cimport uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy, memset

from klucb.serving.items cimport Key
from klucb.serving.ledger.ages cimport STAGES
from klucb.serving.ledger.traffic cimport Traffic, is_possible

cdef enum:
    # Cells 1 to RANGES, which is 610, hold the amounts of a bounded family.
    SCORED = 611  # this cell holds expected rewards, and the rewards that came of them
    SQUARES = 612  # under Poisson, the sum of the rewards' squares, and that of the same rewards
    SERVED = 613  # where only a reward counts an impression: those served, and their scores

cdef enum:
    # The first byte says which fields follow. Its top bit tells a record from any other body.
    HAS_EPOCH = 1
    HAS_SEGMENT = 2
    HAS_NUMBER = 4
    HAS_AMOUNT = 8
    HAS_SHOWN = 16
    HAS_TOKEN = 32
    HAS_INCARNATION = 64
    IS_RECORD = 128
    # The second holds the status, and these.
    STATUS = 7
    IS_NEW = 8
    IS_DELTA = 32
    IS_RECREATED = 64
    HAS_MORE = 128
    # The third, if there is more.
    HAS_UNSEEN = 1
    HAS_SLOT = 2
    HAS_SCORE = 4
    HAS_AGES = 8
    HAS_TRAFFIC = 16
    IS_SEEN = 32
    # A key starts with its size.
    IS_INTEGER = 0x8000


cdef struct Amount:
    double count
    double total
    double unseen  # the part of the count that, by learnt position weights, nobody looked at


# How old the impressions of a cell in a snapshot are.
cdef packed struct AgeShares:
    double stamp
    uint16_t[STAGES] shares  # each sum of `Ages`, in 65,535ths of the count


cdef enum Status:
    UNSTATED = 0
    REMOVED = 1
    RESTORED = 2
    DELETED = 4
    RESET = 5


cdef struct Record:
    Key item
    Key segment  # with NULL data for none
    double incarnation, epoch  # of the item, as its maker knew them (native.pxd)
    uint16_t number
    Amount amount
    double shown
    uint8_t status
    bint new  # its maker had not met the item in the store
    bint recreated  # its maker knew of a deletion of the item at the time `incarnation`
    # A delta's amount grows in place until it is sent. A segment's counts in all traffic too.
    bint delta
    # A token counts once for each kind. Its record's amount is an impression, a reward or both.
    bint has_token
    bint seen  # the kind; otherwise it is a reward
    double time
    uint64_t serial
    uint16_t slot  # in a token: 1 more than the position, if that matters
    double score  # of an impression that has yet to be counted
    const AgeShares* ages
    const Traffic* traffic  # in a record of no item


cdef inline Amount plus(Amount a, Amount b) noexcept:
    return Amount(a.count + b.count, a.total + b.total, a.unseen + b.unseen)


cdef inline Amount times(Amount a, double factor) noexcept:
    return Amount(a.count * factor, a.total * factor, a.unseen * factor)


cdef inline Record blank() noexcept:
    cdef Record record
    memset(&record, 0, sizeof(record))
    return record


cdef inline Py_ssize_t most_bytes(const Record* record) noexcept:
    return 128 + (sizeof(Traffic) if record.traffic else record.item.size + record.segment.size)


cdef inline Py_ssize_t most_token_bytes(const Record* record) noexcept:
    """For one that has no amount, no token and no sums."""
    return 40 + record.item.size + record.segment.size


cdef inline char* put(char* out, const void* field, size_t size) noexcept:
    memcpy(out, field, size)
    return out + size


cdef inline char* put_key(char* out, Key key) noexcept:
    cdef uint16_t head = key.size | IS_INTEGER * key.integer
    out = put(out, &head, 2)
    return put(out, key.data, key.size) if key.size else out


cdef inline char* write(char* out, const Record* record) noexcept:
    """Gives the end of what it wrote. A zero is left out, but for a delta's amount."""
    cdef uint8_t fields = (
        IS_RECORD | HAS_EPOCH * (record.epoch != 0) | HAS_INCARNATION * (record.incarnation != 0)
        | HAS_SEGMENT * (record.segment.data != NULL) | HAS_NUMBER * (record.number != 0)
        | HAS_AMOUNT * (record.delta or record.amount.count != 0 or record.amount.total != 0)
        | HAS_SHOWN * (record.shown != 0) | HAS_TOKEN * record.has_token
    )
    cdef uint8_t more = (
        HAS_UNSEEN * (record.amount.unseen != 0) | HAS_SLOT * (record.slot != 0)
        | HAS_SCORE * (record.score != 0) | HAS_AGES * (record.ages != NULL)
        | HAS_TRAFFIC * (record.traffic != NULL) | IS_SEEN * record.seen
    )
    out[0], out[2] = <char>fields, <char>more
    out[1] = <char>(
        record.status | IS_NEW * record.new | IS_DELTA * record.delta
        | IS_RECREATED * record.recreated | HAS_MORE * (more != 0)
    )
    out = put_key(out + 2 + (more != 0), record.item)
    if fields & HAS_SEGMENT:
        out = put_key(out, record.segment)
    if fields & HAS_INCARNATION:
        out = put(out, &record.incarnation, 8)
    if fields & HAS_EPOCH:
        out = put(out, &record.epoch, 8)
    if fields & HAS_NUMBER:
        out = put(out, &record.number, 2)
    if fields & HAS_AMOUNT:
        out = put(out, &record.amount, 16)
    if more & HAS_UNSEEN:
        out = put(out, &record.amount.unseen, 8)
    if fields & HAS_SHOWN:
        out = put(out, &record.shown, 8)
    if fields & HAS_TOKEN:
        out = put(put(out, &record.time, 8), &record.serial, 8)
    if more & HAS_SLOT:
        out = put(out, &record.slot, 2)
    if more & HAS_SCORE:
        out = put(out, &record.score, 8)
    if more & HAS_AGES:
        out = put(out, record.ages, sizeof(AgeShares))
    if more & HAS_TRAFFIC:
        out = put(out, record.traffic, sizeof(Traffic))
    return out


cdef inline const char* get(const char* data, const char* end, void* field, int size) except NULL:
    if size > end - data:
        raise ValueError("a record is cut short")
    if field != NULL:
        memcpy(field, data, size)
    return data + size


cdef inline const char* get_key(const char* data, const char* end, Key* key) except NULL:
    cdef uint16_t head
    data = get(data, end, &head, 2)
    key[0] = Key(data, head & ~IS_INTEGER, head & IS_INTEGER != 0)
    return get(data, end, NULL, key.size)


cdef inline bint is_amount(double number) noexcept:
    return 0 <= number <= 1e200


cdef inline const char* read(const char* data, const char* end, Record* record) except NULL:
    """Gives the end of what it read."""
    cdef uint8_t[2] head
    cdef uint8_t more = 0
    record[0] = blank()
    data = get(data, end, head, 2)
    if head[1] & HAS_MORE:
        data = get(data, end, &more, 1)
    data = get_key(data, end, &record.item)
    record.status, record.new = head[1] & STATUS, head[1] & IS_NEW != 0
    record.delta, record.recreated = head[1] & IS_DELTA != 0, head[1] & IS_RECREATED != 0
    record.has_token, record.seen = head[0] & HAS_TOKEN != 0, more & IS_SEEN != 0
    if head[0] & HAS_SEGMENT:
        data = get_key(data, end, &record.segment)
    if head[0] & HAS_INCARNATION:
        data = get(data, end, &record.incarnation, 8)
    if head[0] & HAS_EPOCH:
        data = get(data, end, &record.epoch, 8)
    if head[0] & HAS_NUMBER:
        data = get(data, end, &record.number, 2)
    if head[0] & HAS_AMOUNT:
        data = get(data, end, &record.amount, 16)
    if more & HAS_UNSEEN:
        data = get(data, end, &record.amount.unseen, 8)
    if head[0] & HAS_SHOWN:
        data = get(data, end, &record.shown, 8)
    if record.has_token:
        data = get(get(data, end, &record.time, 8), end, &record.serial, 8)
    if more & HAS_SLOT:
        data = get(data, end, &record.slot, 2)
    if more & HAS_SCORE:
        data = get(data, end, &record.score, 8)
    if more & HAS_AGES:
        record.ages, data = <const AgeShares*>data, get(data, end, NULL, sizeof(AgeShares))
    if more & HAS_TRAFFIC:
        record.traffic, data = <const Traffic*>data, get(data, end, NULL, sizeof(Traffic))
    if not (
        is_amount(record.amount.count) and is_amount(record.amount.total)
        and is_amount(record.amount.unseen) and is_amount(record.score)
        and is_amount(record.epoch) and is_amount(record.shown) and is_amount(record.time)
        and is_amount(record.incarnation) and record.number <= SERVED and record.status <= RESET
        and head[0] & IS_RECORD and (record.ages == NULL or is_amount(record.ages.stamp))
        and (record.traffic == NULL or is_possible(record.traffic))
    ):
        raise ValueError("a record holds an impossible number")
    return data
