# What a worker keeps of each visitor and each reward, in 32 bytes apiece.

cdef enum:
    IS_CROWD = 1
    IN_LINE = 2  # enters the agenda only when the row before it leaves, which keeps that short


cdef struct Visitor:
    uint64_t identity
    double time  # of the first assignment; infinite while only rewards are known
    uint32_t count
    uint32_t latest  # the number of the last reward, from 1
    uint32_t split
    uint16_t variant
    uint8_t finished  # the windows whose tallies hold the visitor
    uint8_t flags


cdef struct Credit:
    uint64_t key
    double time
    double value
    uint32_t earlier  # the visitor's reward before this one, numbered from 1
    uint8_t metric
