"""Passwords and tokens in addresses, which are never stored or shown."""

import re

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


def holds_password(address: str) -> bool:
    """Whether an address has a password or a token before its host."""
    return bool(_SECRET_LOGIN.search(re.sub(r"\s", "_", address)))


def without_secrets(text: str) -> str:
    """The text with stars for the passwords, tokens and query values of the addresses in it."""
    return _QUERY_VALUE.sub(r"\1***", _SECRET_LOGIN.sub("***", text))
