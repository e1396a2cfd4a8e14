# One event of an item, and its bytes in a page or a token (docs/formats.md).

from libc.stdint cimport uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy, memset

from klucb.serving.items cimport Key

cdef enum:
    RANGES = 610  # cells 1 to RANGES hold the amounts of a bounded family
    SCORED = 611  # this cell holds expected rewards, and the rewards that came of them

cdef enum:
    # The first byte says which fields follow. Its top bit tells a record from any other body.
    HAS_EPOCH = 1
    HAS_SEGMENT = 2
    HAS_NUMBER = 4
    HAS_AMOUNT = 8
    HAS_SHOWN = 16
    HAS_CLAIM = 32
    HAS_LIFE = 64
    IS_RECORD = 128
    # The second holds the status, and these.
    STATUS = 7
    IS_NEW = 8
    IS_LASTING = 16
    IS_TALLY = 32
    IS_REBORN = 64
    # A key starts with its size.
    IS_INTEGER = 0x8000


cdef struct Amount:
    double count
    double total


cdef enum Status:
    UNSTATED = 0
    REMOVED = 1
    RESTORED = 2
    DROPPED = 3  # for good
    DELETED = 4
    RESET = 5


cdef struct Record:
    Key item
    Key segment  # with NULL data for none
    double life, epoch  # of the item, as its maker knew them (cells.pxd)
    uint16_t number
    Amount amount
    double shown
    uint8_t status
    bint new  # its maker had not met the item in the store
    bint reborn  # its maker knew of a deletion of the item at the time `life`
    # A tally's amount grows in place until it is sent. A segment's counts in all traffic too.
    bint tally
    # A claim is a reward that counts only if its token is unspent.
    bint claim
    bint lasting
    double time
    uint64_t serial


cdef inline Record blank() noexcept:
    cdef Record record
    memset(&record, 0, sizeof(record))
    return record


cdef inline Py_ssize_t most_bytes(const Record* record) noexcept:
    return 64 + record.item.size + record.segment.size


cdef inline char* put(char* out, const void* field, size_t size) noexcept:
    memcpy(out, field, size)
    return out + size


cdef inline char* put_key(char* out, Key key) noexcept:
    cdef uint16_t head = key.size | IS_INTEGER * key.integer
    return put(put(out, &head, 2), key.data, key.size)


cdef inline char* write(char* out, const Record* record) noexcept:
    """Gives the end of what it wrote. A field that is zero is left out, unless it may grow."""
    cdef uint8_t fields = (
        IS_RECORD | HAS_EPOCH * (record.epoch != 0) | HAS_LIFE * (record.life != 0)
        | HAS_SEGMENT * (record.segment.data != NULL) | HAS_NUMBER * (record.number != 0)
        | HAS_AMOUNT * (record.tally or record.amount.count != 0 or record.amount.total != 0)
        | HAS_SHOWN * (record.shown != 0 or (record.tally and record.number == 0))
        | HAS_CLAIM * record.claim
    )
    out[0], out[1] = <char>fields, (
        record.status | IS_NEW * record.new | IS_LASTING * record.lasting
        | IS_TALLY * record.tally | IS_REBORN * record.reborn
    )
    out = put_key(out + 2, record.item)
    if fields & HAS_SEGMENT:
        out = put_key(out, record.segment)
    if fields & HAS_LIFE:
        out = put(out, &record.life, 8)
    if fields & HAS_EPOCH:
        out = put(out, &record.epoch, 8)
    if fields & HAS_NUMBER:
        out = put(out, &record.number, 2)
    if fields & HAS_AMOUNT:
        out = put(out, &record.amount, 16)
    if fields & HAS_SHOWN:
        out = put(out, &record.shown, 8)
    if fields & HAS_CLAIM:
        out = put(put(out, &record.time, 8), &record.serial, 8)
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
    record[0] = blank()
    data = get_key(get(data, end, head, 2), end, &record.item)
    record.status, record.new = head[1] & STATUS, head[1] & IS_NEW != 0
    record.tally, record.reborn = head[1] & IS_TALLY != 0, head[1] & IS_REBORN != 0
    record.claim, record.lasting = head[0] & HAS_CLAIM != 0, head[1] & IS_LASTING != 0
    if head[0] & HAS_SEGMENT:
        data = get_key(data, end, &record.segment)
    if head[0] & HAS_LIFE:
        data = get(data, end, &record.life, 8)
    if head[0] & HAS_EPOCH:
        data = get(data, end, &record.epoch, 8)
    if head[0] & HAS_NUMBER:
        data = get(data, end, &record.number, 2)
    if head[0] & HAS_AMOUNT:
        data = get(data, end, &record.amount, 16)
    if head[0] & HAS_SHOWN:
        data = get(data, end, &record.shown, 8)
    if record.claim:
        data = get(get(data, end, &record.time, 8), end, &record.serial, 8)
    if not (
        is_amount(record.amount.count) and is_amount(record.amount.total)
        and is_amount(record.epoch) and is_amount(record.shown) and is_amount(record.time)
        and is_amount(record.life) and record.number <= SCORED and record.status <= RESET
        and head[0] & IS_RECORD
    ):
        raise ValueError("a record holds an impossible number")
    return data
