"""Signed tokens. One is, in unpadded URL-safe Base64:

    time (8 bytes) | serial number (8) | the item's spelling | BLAKE2s tag (12)
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.string cimport memcpy

from klucb.formulas.elementary cimport from_bits, to_bits

import base64
import hashlib
import hmac
import json

from klucb.serving.items import LONGEST

cdef extern from "Python.h":
    str PyUnicode_New(Py_ssize_t size, int greatest_character)
    unsigned char* PyUnicode_1BYTE_DATA(object text)

cdef enum:
    HEAD = 16
    TAG = 12

cdef const char* ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
cdef Py_ssize_t LONGEST_TOKEN = 16 * LONGEST + 64


cdef str encode(bytes data):
    """Base64 in one step; the library's four take as long as the rest of a request."""
    cdef const unsigned char* source = data
    cdef Py_ssize_t i, n = len(data)
    cdef str text = PyUnicode_New((4 * n + 2) // 3, 127)
    cdef unsigned char* letters = PyUnicode_1BYTE_DATA(text)
    cdef unsigned pair
    for i in range((4 * n + 2) // 3):
        pair = source[3 * i // 4] << 8 | source[3 * i // 4 + 1]  # bytes end in a zero
        letters[i] = ALPHABET[pair >> (10 - 6 * i % 8) & 63]
    return text


@cython.final
cdef class Signer:
    """Makes and checks the tokens of one recommender."""

    def __cinit__(self, bytes secret, str name):
        key = hmac.digest(secret, b"klucb token 1 " + json.dumps(name).encode(), "sha256")
        # The zeros push the key's block through, once for all tokens.
        self.keyed = hashlib.blake2s(bytes(65), key=key, digest_size=TAG)

    cdef str sign(self, bytes payload):
        state = self.keyed.copy()
        state.update(payload)
        return encode(payload + <bytes>state.digest())

    cpdef tuple read(self, object token):
        """The (identity, time, item) of a genuine token; None for anything else."""
        if not isinstance(token, str) or len(token) > LONGEST_TOKEN or not token.isascii():
            return None
        try:
            payload = base64.urlsafe_b64decode(token + "==")[:-TAG]
        except ValueError:
            return None
        # Signing anew also refuses other spellings of the same bytes.
        if len(payload) <= HEAD or not hmac.compare_digest(self.sign(payload), token):
            return None
        time = from_bits(int.from_bytes(payload[:8], "little"))
        return payload[:HEAD].hex(), time, json.loads(payload[HEAD:].decode())


@cython.final
@cython.no_gc
cdef class Impression:
    """One item as it was shown.

    Attributes
    ----------
    item, position
        The item, and its place in the slate, from 0.
    propensity
        With MED, the chance that this position got this item, given the earlier ones;
        otherwise None.
    """

    def __init__(self):
        raise TypeError("an Impression comes from Recommender.recommend")

    @property
    def token(self):
        """A short URL-safe string, to be passed to `Recommender.reward`."""
        cdef Py_ssize_t i, size
        with cython.critical_section(self):
            if self.text is not None:
                return self.text
        size = len(self.spelling)
        cdef bytes payload = PyBytes_FromStringAndSize(NULL, HEAD + size)
        cdef unsigned char* data = <unsigned char*>PyBytes_AS_STRING(payload)
        for i in range(8):
            data[i], data[8 + i] = to_bits(self.time) >> 8 * i & 255, self.serial >> 8 * i & 255
        memcpy(data + HEAD, PyBytes_AS_STRING(self.spelling), size)
        text = self.signer.sign(payload)
        with cython.critical_section(self):
            self.text = text
        return text

    def __repr__(self):
        return (
            f"Impression(item={self.item!r}, position={self.position}, "
            f"propensity={self.propensity!r})"
        )

    def __reduce__(self):
        return restore, (self.item, self.token, self.position, self.propensity)


def restore(item, token, position, propensity):
    """Unpickle an impression. The key does not travel with it."""
    cdef Impression shown = Impression.__new__(Impression)
    shown.item, shown.text, shown.position, shown.propensity = item, token, position, propensity
    return shown
