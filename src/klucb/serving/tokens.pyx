"""Signed tokens. One is, in unpadded URL-safe Base64:

    time (8 bytes) | serial number (8) | the item's spelling | BLAKE2b tag (12)
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.string cimport memcpy, memmove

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
    KEY = 32
    HEAD = 16
    TAG = 12

cdef object blake2b = hashlib.blake2b
cdef const char* ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
cdef Py_ssize_t LONGEST_TOKEN = 16 * LONGEST + 64


cdef str encode(const unsigned char* data, Py_ssize_t n):
    """Base64 in one step; the library's four would add a third to a request.

    Two zeros must follow the data.
    """
    cdef Py_ssize_t i, j, size = (4 * n + 2) // 3
    cdef str text = PyUnicode_New(size, 127)
    cdef unsigned char* letters = PyUnicode_1BYTE_DATA(text)
    cdef unsigned triple
    for i in range((n + 2) // 3):
        triple = data[3 * i] << 16 | data[3 * i + 1] << 8 | data[3 * i + 2]
        for j in range(4):
            if 4 * i + j < size:
                letters[4 * i + j] = ALPHABET[triple >> (18 - 6 * j) & 63]
    return text


@cython.final
cdef class Signer:
    """Makes and checks the tokens of one recommender."""

    def __cinit__(self, bytes secret, str name):
        self.key = hmac.digest(secret, b"klucb token 1 " + json.dumps(name).encode(), "sha256")

    cdef str sign(self, const unsigned char* head, bytes spelling):
        # BLAKE2 has no length extension, so the hash of the key and the message is a MAC. Unlike
        # its keyed mode, that fits the usual token into one block.
        cdef Py_ssize_t size = HEAD + len(spelling)
        cdef bytes message = PyBytes_FromStringAndSize(NULL, KEY + size)
        cdef unsigned char* data = <unsigned char*>PyBytes_AS_STRING(message)
        memcpy(data, PyBytes_AS_STRING(self.key), KEY)
        memcpy(data + KEY, head, HEAD)
        memcpy(data + KEY + HEAD, PyBytes_AS_STRING(spelling), len(spelling))
        cdef bytes digest = blake2b(message).digest()
        # The key is done with, so the token's bytes can take its place.
        memmove(data, data + KEY, size)
        memcpy(data + size, PyBytes_AS_STRING(digest), TAG)
        data[size + TAG] = data[size + TAG + 1] = 0
        return encode(data, size + TAG)

    cpdef tuple read(self, object token):
        """The (identity, time, item) of a genuine token; None for anything else."""
        if not isinstance(token, str) or len(token) > LONGEST_TOKEN or not token.isascii():
            return None
        cdef bytes payload
        try:
            payload = base64.urlsafe_b64decode(token + "==")[:-TAG]
        except ValueError:
            return None
        # Signing anew also refuses other spellings of the same bytes.
        if len(payload) <= HEAD or not hmac.compare_digest(
            self.sign(payload, payload[HEAD:]), token
        ):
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

    def __init__(self, *args, **kwargs):
        raise TypeError("an Impression comes from Recommender.recommend")

    @property
    def token(self):
        """A short URL-safe string, to be passed to `Recommender.reward`."""
        cdef unsigned char[HEAD] head
        cdef int i
        with cython.critical_section(self):
            if self.text is not None:
                return self.text
        for i in range(8):
            head[i], head[8 + i] = to_bits(self.time) >> 8 * i & 255, self.serial >> 8 * i & 255
        text = self.signer.sign(head, self.spelling)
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
