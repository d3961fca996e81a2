"""Why an HTTP request failed, in our own words: a library's may quote a secret address."""

import socket
import ssl
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus

import httpx

_CAUSES = {
    ssl.SSLCertVerificationError: "its certificate is not trusted",
    ssl.SSLError: "TLS failed",
    socket.gaierror: "its host's name is not known",
    ConnectionRefusedError: "it refused the connection",
    httpx.TimeoutException: "it did not answer in time",
    TimeoutError: "it did not answer in time",
    httpx.ProxyError: "the proxy refused the connection",
}


def answered(status: int) -> str:
    """
    >>> answered(404), answered(599)
    ('it answered 404 Not Found', 'it answered 599')
    """
    phrase = next((f" {known.phrase}" for known in HTTPStatus if known == status), "")
    advice = ", and redirects are not followed" if 300 <= status < 400 else ""
    return f"it answered {status}{phrase}{advice}"


def cause_of(error: BaseException) -> str:
    chain = [error]
    while (inner := chain[-1].__cause__ or chain[-1].__context__) and inner not in chain:
        chain.append(inner)
    known = (words for kind, words in _CAUSES.items() if any(isinstance(e, kind) for e in chain))
    return next(known, f"the connection failed ({type(error).__name__})")


def seconds_to_wait(retry_after: str, now: datetime) -> float:
    """The header holds either a number of seconds or a date."""
    with suppress(ValueError, TypeError, OverflowError):
        if retry_after.isdecimal():
            return float(retry_after)
        return (parsedate_to_datetime(retry_after) - now).total_seconds()
    return 0
