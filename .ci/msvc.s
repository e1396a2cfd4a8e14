# What MSVC's runtime gives to the code that it compiles, for linking NumPy's libraries with GCC.
    .text
    .globl __security_check_cookie, __GSHandlerCheck, __chkstk
__security_check_cookie:
    ret
__GSHandlerCheck:
    movl $1, %eax  # go on looking for a handler
    ret
__chkstk:
    jmp ___chkstk_ms

    .data
    .globl __security_cookie, _fltused, __isa_available
__security_cookie:
_fltused:
__isa_available:
    .quad 0
