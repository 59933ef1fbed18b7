"""A quick parser for the usual kind of count table, in which nearly every value is a single digit."""

import numpy as np

_MOST_DIGITS = 9


def parse_digits(lines: list[str], separator: str, width: int) -> np.ndarray | None:
    """Lines of `width` whole numbers each, as a matrix; or None if they hold anything but digits and separators.

    Without the second and later digits of long numbers, the text is a grid of one digit and one separator per value.
    """
    text = np.frombuffer("\n".join([*lines, ""]).encode(), np.uint8)
    digits = text - np.uint8(ord("0"))
    is_digit = digits < 10
    is_first = np.append(True, ~(is_digit[1:] & is_digit[:-1]))
    later = np.flatnonzero(~is_first)
    if len(text) - len(later) != 2 * width * len(lines):
        return None
    # Read as pairs of bytes, each value less its expected "0," or "0\n" must leave a digit.
    zeros = np.frombuffer((separator.join("0" * width) + "\n").encode(), "<u2")
    values = text[is_first].view("<u2").reshape(len(lines), width) - zeros
    if values.max() > 9:
        return None
    flat = values.astype(np.int32).ravel()
    owner = (later - np.arange(len(later))) // 2
    for _ in range(_MOST_DIGITS - 1):
        is_next = np.diff(owner, prepend=-1) != 0
        flat[owner[is_next]] = 10 * flat[owner[is_next]] + digits[later[is_next]]
        owner, later = owner[~is_next], later[~is_next]
        if not len(later):
            return flat.reshape(values.shape)
    return None
