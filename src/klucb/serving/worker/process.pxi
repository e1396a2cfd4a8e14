# Forks, and a lock that a fork or a greenlet cannot leave stuck.

import time as host

cdef extern from "pythread.h":
    unsigned long thread_id "PyThread_get_thread_ident" ()

cdef extern from *:
    """
    #ifdef _WIN32
    #define pthread_atfork(prepare, parent, child) 0
    #else
    #include <pthread.h>
    #endif
    """
    int pthread_atfork(void* prepare, void* parent, void (*child)() noexcept nogil)

cdef unsigned long forks = 0  # that lie between the first import and this process


cdef void count_fork() noexcept nogil:
    global forks
    forks += 1


# Unlike os.register_at_fork, this also sees a server that forks in C.
pthread_atfork(NULL, NULL, count_fork)


def generation():
    """A number that differs between a process and its children."""
    return forks


@cython.final
cdef class Lock:
    """A re-entrant lock for short holds.

    It is a flag that changes inside a critical section. With the GIL, its holder is interrupted
    only where Python code runs, so waiting is rare.
    """

    cdef int acquire(self) except -1:
        """Gives how often this thread held it already."""
        cdef unsigned long me = thread_id()
        cdef int tries = 0
        while True:
            with cython.critical_section(self):
                if self.depth == 0 or self.forks != forks:
                    self.owner, self.forks, self.depth = me, forks, 0
                if self.owner == me:
                    self.depth += 1
                    return self.depth - 1
            if tries < 200:
                tries += 1
            else:
                host.sleep(1e-5)

    cdef void release(self) noexcept:
        with cython.critical_section(self):
            self.depth -= 1

    def __enter__(self):
        self.acquire()

    def __exit__(self, *error):
        self.release()

    @property
    def is_mine(self):
        """Whether this thread holds it."""
        return self.depth > 0 and self.owner == thread_id() and self.forks == forks
