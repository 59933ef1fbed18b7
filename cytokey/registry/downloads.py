"""Bytes from a file or a URL: never more than the limit, and with no password stored or shown."""

import hashlib
import re
import time
import zlib
from gzip import GzipFile
from io import BufferedIOBase, BytesIO
from pathlib import Path
from urllib.parse import SplitResult, quote, urlsplit

from cytokey.errors import CytokeyError
from cytokey.spec import limits

# A token may stand in the place of a user name. It has its issuer's prefix, or is longer and odder than a name.
_TOKEN = r"(?:gh[opsur]_|github_pat_|gl(?:pat|dt|cbt)-|[^\s/@]*?(?:(?=[a-z]*\d)[a-z\d]{20}|[a-z]{32}))[^\s/@]*"
# A password may hold any character, even / and @. Digits and a slash after the colon are a port.
_WITH_PASSWORD = r"[^\s/:\[]*:(?!\d+/)\S*"
_SECRET_LOGIN = re.compile(
    rf"(?<=://){_WITH_PASSWORD}(?=@)"
    rf"|(?:(?<=https://)|(?<=http://))(?=[^\s/@]*@){_TOKEN}"
    r"|(?<![^\s'\"])[\w.-]+:[^\s/\\]+(?=@[\w.-]+:)",  # user:password@host:path
    re.IGNORECASE,
)
_QUERY_VALUE = re.compile(r"([?&][\w.%-]+=)[^\s&#'\"]+")

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_SILENCE_SECONDS = 30
_TRANSFER_SECONDS = 600


class RegistryError(CytokeyError):
    """A document cannot be found, fetched, verified or published."""

    def __init__(self, message: str) -> None:
        super().__init__(without_secrets(message))


def holds_password(address: str) -> bool:
    """Whether an address has a password or a token before its host."""
    return bool(_SECRET_LOGIN.search(re.sub(r"\s", "_", address)))


def without_secrets(text: str) -> str:
    """The text with stars for the passwords, tokens and query values of the addresses in it."""
    return _QUERY_VALUE.sub(r"\1***", _SECRET_LOGIN.sub("***", text))


def is_url(text: str) -> bool:
    return "://" in text


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def verify(content: bytes, expected: str, place: object, remedy: str) -> bytes:
    if (found := sha256(content)) != expected:
        raise RegistryError(f"{place} is refused: its SHA-256 hash is {found}, not {expected}. {remedy}")
    return content


def read_file(path: Path) -> bytes:
    try:
        # A pipe or a device could block for ever.
        if not path.is_file():
            raise RegistryError(f"{path} does not exist, or is not a file. Check the path.")
        with path.open("rb") as stream:
            return _read_within_limits(stream, path)
    except OSError as error:
        raise RegistryError(f"{path} cannot be read: {error.strerror}. Check the path and your permissions.") from error


def gunzip(content: bytes, place: object) -> bytes:
    try:
        return _read_within_limits(GzipFile(fileobj=BytesIO(content)), place)
    except (OSError, EOFError, zlib.error) as error:
        raise RegistryError(f"{place} is not a complete gzip file ({error}). Get a new copy.") from error


def checked_url(url: str) -> SplitResult:
    """The parts of a URL that may be opened: HTTPS, or plain HTTP to this machine."""
    if re.match(r"[^/]*//[^/?#]*@", url) or holds_password(url):
        raise RegistryError(
            "A URL may not hold a user name or password. Keep private documents in a git repository, whose address "
            "ends in .git or starts with git+https://."
        )
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise RegistryError(f"{url} is not a valid URL ({error}). Check its spelling.") from error
    if not parts.hostname or not (parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in _LOOPBACK)):
        raise RegistryError(f"{url} is refused. Use an https:// address; plain http:// works for localhost only.")
    return parts


def check_redirect(origin: str, target: str) -> None:
    """Refuse a redirect that leaves HTTPS, or leads from another machine to this one."""
    if checked_url(target).hostname in _LOOPBACK and checked_url(origin).hostname not in _LOOPBACK:
        raise RegistryError(f"{origin} redirects to this machine, which is refused. Ask the site's owner.")


def download(url: str) -> bytes:
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.request import HTTPRedirectHandler, ProxyHandler, Request, build_opener

    class CheckedRedirects(HTTPRedirectHandler):
        def redirect_request(self, req, fp, code, msg, headers, newurl):  # type: ignore[no-untyped-def]
            # The base class would otherwise read the redirect's body, whatever its size.
            fp.close()
            check_redirect(req.full_url, newurl)
            return super().redirect_request(req, fp, code, msg, headers, newurl)

    parts = checked_url(url)
    opener = build_opener(CheckedRedirects, ProxyHandler({} if parts.hostname in _LOOPBACK else None))
    address = parts._replace(path=quote(parts.path, safe="/%:@!$&'()*+,;="), fragment="").geturl()
    try:
        with opener.open(Request(address, headers={"User-Agent": "cytokey"}), timeout=_SILENCE_SECONDS) as response:
            content = _read_within_limits(response, url)
            if response.length:
                raise RegistryError(f"{url} was cut off after {len(content):,} bytes. Try again.")
            return content
    except HTTPError as error:
        error.close()
        raise RegistryError(f"{url} answered with HTTP status {error.code}. Check the address.") from error
    except (OSError, HTTPException, ValueError) as error:
        reason = getattr(error, "reason", error)
        # The cause may quote the address, with its query.
        raise RegistryError(f"{url} cannot be reached ({reason!r}). Check the address and your connection.") from None


def _read_within_limits(stream: BufferedIOBase, place: object) -> bytes:
    deadline = time.monotonic() + _TRANSFER_SECONDS
    content = BytesIO()
    while block := stream.read1(2**20):
        content.write(block)
        if content.tell() > limits.MAX_BYTES:
            raise RegistryError(f"{place} is larger than the limit of {limits.MAX_BYTES >> 20} MB. Split it.")
        if time.monotonic() > deadline:
            raise RegistryError(f"{place} took more than {_TRANSFER_SECONDS} seconds to arrive. Try again later.")
    return content.getvalue()
