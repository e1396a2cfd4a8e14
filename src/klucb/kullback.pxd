from klucb._input.native cimport Function

cdef Function BIN, POISSON, GAMMA, NEGBIN, GAUSS, VARIANCES
cdef Function UCB_BERN, UCB_GAUSS, UCB_POISSON, UCB_GAMMA
