"""Verify the length and the checksums of a FITS HDU (FITS Standard 4.0, section 4.4.2.7).

astropy's own check loads a whole image, and rejects some intact files because it formats their
headers again.
"""

import os
from typing import IO, Any

import numpy as np

__all__ = ["find_damage"]

_WORD_MAX = 2**32 - 1
_CHUNK_BYTES = 2**24


def find_damage(hdu: Any, stream: IO[bytes]) -> str:
    """Return how an HDU of the file `stream` is damaged, or "" if it is intact."""
    location = hdu.fileinfo()
    data_start = location["datLoc"]
    if data_start + hdu.size > stream.seek(0, os.SEEK_END):
        return f"it is truncated: HDU {hdu.name!r} needs {data_start + hdu.size:,} bytes."
    # A blank value means that the sum is unknown, and zeros are the placeholder for CHECKSUM.
    datasum = str(hdu.header.get("DATASUM") or "").strip()
    checksum = str(hdu.header.get("CHECKSUM") or "").strip("0 ")
    if not (datasum or checksum):
        return ""
    data_sum = _sum_words(stream, data_start, data_start + location["datSpan"])
    if datasum.isdecimal() and (data_sum - int(datasum)) % _WORD_MAX:
        keyword = "DATASUM"
    elif checksum and (_sum_words(stream, location["hdrLoc"], data_start) + data_sum) % _WORD_MAX:
        keyword = "CHECKSUM"
    else:
        return ""
    return (
        f"HDU {hdu.name!r} does not match its {keyword}, so it is damaged or was edited. Get a new "
        "copy or, if the edit was intended, update the checksums with `fitscheck --force FILE`."
    )


def _sum_words(stream: IO[bytes], start: int, stop: int) -> int:
    """Return the sum of big-endian 32-bit words: modulo 2³² - 1, their ones' complement sum."""
    total = 0
    for offset in range(stream.seek(start), stop, _CHUNK_BYTES):
        chunk = stream.read(min(_CHUNK_BYTES, stop - offset))
        chunk += bytes(-len(chunk) % 4)  # A file can lack its final padding of zeros.
        total += int(np.frombuffer(chunk, ">u4").sum(dtype=np.uint64))
    return total
