"""The ways to write a digit, and the tokens that start and end a line."""

import re

START, END = "^", "$"

_ODIA = "".join(chr(0x0B66 + digit) for digit in range(10))
# A token is one character, so a byte stands as the Latin-1 character of the same number.
DIGITS = {
    "ascii": tuple("0123456789"),
    "odia": tuple(_ODIA),
    "odia-bytes": tuple(digit.encode("utf-8").decode("latin-1") for digit in _ODIA),
}
SCRIPTS = tuple(DIGITS)

_BYTES = re.compile("|".join(DIGITS["odia-bytes"]) + "|[\x80-\xff]")
_WHOLE_DIGITS = dict(zip(DIGITS["odia-bytes"], _ODIA, strict=True))


def join_bytes(text: str) -> str:
    """Three bytes become their Odia digit. A byte that is part of no digit is shown as <e0>."""
    return _BYTES.sub(lambda match: _WHOLE_DIGITS.get(match[0]) or f"<{ord(match[0]):x}>", text)


def script_of(digits: str) -> str:
    return "odia" if any(character in _ODIA for character in digits) else "ascii"
