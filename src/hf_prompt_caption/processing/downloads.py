"""Fetching a picture from a URL, within limits of time and size."""

import string
import time
from email.utils import parsedate_to_datetime
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import Request, urlopen

_BUSY = (429, 503)
_TRIES = 4


def download(url: str, seconds: float, most_bytes: int) -> bytes:
    """`seconds` is for the whole of it, with any waits that a busy server asks for."""
    deadline = time.monotonic() + seconds
    try:
        parts = urlsplit(url.strip())
        path, query = (quote(part, safe=string.punctuation) for part in (parts.path, parts.query))
        address = parts._replace(path=path, query=query, fragment="").geturl()
        content = _fetch(Request(address, headers={"User-Agent": "hf_prompt_caption"}), deadline, most_bytes, _TRIES)
    except Exception as error:  # urllib raises OSError, ValueError and http.client's own errors.
        raise OSError(f"Cannot download the image {url}: {error}") from error
    if len(content) > most_bytes:
        raise ValueError(f"The image {url} is over the download limit of {most_bytes >> 20} MB.")
    return content


def _fetch(request: Request, deadline: float, most_bytes: int, tries: int) -> bytes:
    content = bytearray()
    try:
        with urlopen(request, timeout=max(deadline - time.monotonic(), 0.001)) as response:
            while len(content) <= most_bytes and (piece := response.read1(2**20)):
                content += piece
                if time.monotonic() > deadline:
                    raise TimeoutError("timed out")
    except HTTPError as error:
        if error.code not in _BUSY or tries == 1:
            raise
        wait = seconds_to_wait(error.headers.get("Retry-After", "1").strip())
        if time.monotonic() + wait > deadline:
            raise
        time.sleep(wait)
        return _fetch(request, deadline, most_bytes, tries - 1)
    return bytes(content)


def seconds_to_wait(asked: str) -> float:
    """By a Retry-After header, which has seconds or a date."""
    return int(asked) if asked.isdecimal() else max(parsedate_to_datetime(asked).timestamp() - time.time(), 0)
