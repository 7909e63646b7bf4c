"""Keeps the credentials in a URL, and in its options, out of messages."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

# A password may hold a slash, as the keys of S3 do, and anything else but the start of a query.
_USER = re.compile(r"(?<=://)(?:[^/:?]*:(?:(?!\?[\w-]+=).)*|[^/?]*)(?=@)", re.DOTALL)
_QUERY = re.compile(r"(?<=\?).+", re.DOTALL)
_LINK = re.compile(r"::(?=[\w+.-]+:[:/])")
_URL = re.compile(r"://[^\s'\"]+")
_SECRET_OPTION = re.compile("key|secret|token|pass|credential|auth|cookie|connection", re.I)
_SECRET_PAIR = re.compile(rf"((?:{_SECRET_OPTION.pattern})\w*(?:=|\": *))\S+", re.I)


def redacted(url: str) -> str:
    """Each link of a chain has its own user and query."""
    return "::".join(_QUERY.sub("***", _USER.sub("***", link)) for link in _LINK.split(url))


def secrets_of(url: str, options: Mapping[str, Any]) -> list[str]:
    """The longest first, as one may hold another."""
    found = set(_secret_values(options, False))
    for link in _LINK.split(url):
        if user := _USER.search(link):
            found.add(user[0].split(":", 1)[-1])
        if query := _QUERY.search(link):
            found.add(query[0])
    return sorted({*found, *map(unquote, found)} - {""}, key=len, reverse=True)


def scrubbed(message: str, secrets: list[str]) -> str:
    """For the words of another library, which may repeat whatever it was given."""
    message = _URL.sub(lambda url: redacted(url[0]), message)
    for secret in secrets:
        message = message.replace(secret, "***")
    return message


def without_secret_options(text: str) -> str:
    """For a text that may have options as ``secret=...``, or as JSON."""
    return _SECRET_PAIR.sub(r"\1***", text)


def _secret_values(option: object, is_secret: bool) -> Iterator[str]:
    if isinstance(option, Mapping):
        for name, value in option.items():
            yield from _secret_values(value, is_secret or bool(_SECRET_OPTION.search(str(name))))
    elif is_secret and isinstance(option, str):
        yield option
