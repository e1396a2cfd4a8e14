"""Signed tokens. One is, in unpadded URL-safe Base64:

    version (1 byte) | time (8) | serial number (8) | payload | BLAKE2b tag (12)
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.string cimport memcpy, memmove

from klucb.serving.items cimport LONGEST_ITEM

import hashlib
import hmac
import json
from binascii import a2b_base64
from types import GenericAlias

cdef extern from "Python.h":
    str PyUnicode_New(Py_ssize_t size, int greatest_character)
    unsigned char* PyUnicode_1BYTE_DATA(object text)

cdef enum:
    KEY = 32
    VERSION = 3
    HEAD = 17
    TAG = 12
    LONGEST_TOKEN = 16 * LONGEST_ITEM + 64

cdef object blake2b = hashlib.blake2b
cdef object compare_digest = hmac.compare_digest
cdef const char* ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
cdef bytes STANDARD_ALPHABET = bytes.maketrans(b"-_", b"+/")


cdef str base64(const unsigned char* data, Py_ssize_t n):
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
    """Signs the tokens of one name with one secret."""

    def __cinit__(self, bytes secret, str name):
        self.key = hmac.digest(secret, b"klucb token 3 " + json.dumps(name).encode(), "sha256")
        self.fingerprint = int.from_bytes(hmac.digest(self.key, b"fingerprint", "sha256")[:4])

    cdef str sign(self, const char* data, Py_ssize_t size):
        # BLAKE2 has no length extension, so the hash of the key and the message is a MAC. Unlike
        # its keyed mode, that fits the usual token into one block.
        cdef bytes message = PyBytes_FromStringAndSize(NULL, KEY + size)
        cdef unsigned char* out = <unsigned char*>PyBytes_AS_STRING(message)
        memcpy(out, PyBytes_AS_STRING(self.key), KEY)
        memcpy(out + KEY, data, size)
        cdef bytes digest = blake2b(message).digest()
        # The key is done with, so the token's bytes can take its place.
        memmove(out, out + KEY, size)
        memcpy(out + size, PyBytes_AS_STRING(digest), TAG)
        out[size + TAG - 1] &= 0xFD  # or it could end in "-" or "_", which link detectors cut off
        out[size + TAG] = out[size + TAG + 1] = 0
        return base64(out, size + TAG)


cdef Impression new_impression(
    object item, Signer signer, double time, uint64_t serial, Py_ssize_t size
):
    cdef Impression shown = Impression.__new__(Impression)
    shown.unsigned_token = PyBytes_FromStringAndSize(NULL, HEAD + size)
    cdef char* data = PyBytes_AS_STRING(shown.unsigned_token)
    data[0] = VERSION
    memcpy(data + 1, &time, 8)
    memcpy(data + 9, &serial, 8)
    shown.item, shown.signer, shown.payload, shown.size = item, signer, data + HEAD, size
    return shown


cdef object read_token(str token, tuple signers, object read_old_token, Token* verified):
    """Fill in what a genuine token says, and give the owner of its payload; otherwise None."""
    if len(token) > LONGEST_TOKEN or not token.isascii():
        return None
    cdef bytes data
    try:
        data = a2b_base64((token + "==").encode().translate(STANDARD_ALPHABET))
    except ValueError:
        return None
    cdef const char* start = data
    cdef Py_ssize_t size = len(data) - TAG
    cdef Signer signer
    for signer in signers if size >= HEAD and start[0] == VERSION else ():
        # Signing anew also refuses other spellings of the same bytes.
        if compare_digest(signer.sign(start, size), token):
            memcpy(&verified.time, start + 1, 8)
            memcpy(&verified.serial, start + 9, 8)
            verified.payload, verified.size, verified.is_old = start + HEAD, size - HEAD, False
            return data
    if (old := read_old_token(token, data)) is None:
        return None
    verified.time, verified.serial, data = old
    verified.payload, verified.size, verified.is_old = data, len(data), True
    return data


@cython.final
@cython.no_gc
@cython.freelist(16)
cdef class Impression:
    """One item as it was shown.

    Attributes
    ----------
    item, position
        The item, and its place in the slate, from 0.
    propensity
        With MED or in an experiment, the chance that this position got this item, given the
        earlier ones; otherwise None.
    """

    def __init__(self, *args, **kwargs):
        raise TypeError("an Impression comes from a Recommender or an Experiment")

    @property
    def token(self):
        """A signed, URL-safe string, to be passed to `reward` or to `seen`.

        It has about 45 characters, plus 4/3 of the length of the item and the segment. It is not
        encrypted, so its holder can read those, the time, and perhaps the position and the score.
        """
        with cython.critical_section(self):
            if self.text is not None:
                return self.text
        text = self.signer.sign(self.unsigned_token, HEAD + self.size)
        with cython.critical_section(self):
            self.text = text
        return text

    def to_dict(self):
        """The item, position, propensity and token, as plain values for JSON."""
        return {name: getattr(self, name) for name in ("item", "position", "propensity", "token")}

    @classmethod
    def __class_getitem__(cls, item):
        return GenericAlias(cls, item)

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
