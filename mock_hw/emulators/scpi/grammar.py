"""SCPI's syntax as an instrument reads it: messages, headers in short and long form, and values."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

ERRORS = {
    -104: "Data type error",
    -109: "Missing parameter",
    -113: "Undefined header",
    -114: "Header suffix out of range",
    -161: "Invalid block data",
    -211: "Trigger ignored",
    -220: "Parameter error",
    -221: "Settings conflict",
    -222: "Data out of range",
    -223: "Too much data",
    -224: "Illegal parameter value",
    -230: "Data corrupt or stale",
    -300: "Device-specific error",
    -350: "Error queue overflow",
    -363: "Input buffer overrun",
    781: "Not enough memory to store new arb waveform",
    785: "Specified arb waveform does not exist",
    786: "Specified arb waveform already exists",
}

_BOUNDARY = re.compile(rb"\n|#([1-9])")


class Refusal(Exception):
    """A command that the instrument rejects, with the code it queues."""

    def __init__(self, code: int) -> None:
        super().__init__(ERRORS[code])
        self.code = code


@dataclass(frozen=True)
class Message:
    """A line from the client, with the binary data that ended it, if any."""

    text: str
    data: bytes | None = None
    broken: bool = False
    """More bytes followed the block than its header announced."""


@dataclass(frozen=True)
class Call:
    """One command of a message."""

    n: int
    """The header's numeric suffix, such as the channel; 1 if it has none."""
    args: list[str]
    data: bytes | None = None

    def arg(self, index: int = 0) -> str:
        if index >= len(self.args):
            raise Refusal(-109)
        return self.args[index]


def take_message(buffer: bytearray) -> Message | None:
    """Remove the first whole message from `buffer`. A newline inside a block doesn't end it."""
    if not (found := _BOUNDARY.search(buffer)):
        return None
    head, start, width = found.start(), found.end(), int(found[1] or 0)
    digits = bytes(buffer[start : start + width])
    is_block = digits.isdigit() and len(digits) == width
    stop = start + width + int(digits) if is_block else head
    if (end := buffer.find(b"\n", stop)) < 0:
        return None
    if is_block:
        data = bytes(memoryview(buffer)[start + width : stop])
        message = Message(buffer[:head].decode("latin-1"), data, broken=bool(buffer[stop:end].strip()))
    else:
        message = Message(buffer[:end].decode("latin-1"))
    del buffer[: end + 1]
    return message


def commands(text: str) -> Iterator[tuple[str, list[str]]]:
    """Each command's full header and arguments. After a semicolon, a header is relative to the last one."""
    path = ""
    for part in filter(str.strip, text.split(";")):
        header, _, rest = part.strip().partition(" ")
        if not header.startswith("*"):
            header = header if header.startswith(":") else f"{path}:{header}"
            path = header.rpartition(":")[0]
        yield header, [argument.strip().strip("\"'") for argument in rest.split(",") if argument.strip()]


def short(keyword: str) -> str:
    return re.sub("[a-z]", "", keyword)


@cache
def header_pattern(notation: str) -> re.Pattern[str]:
    """A matcher for a programming guide's notation, such as `[:SOURce#]:VOLTage[:AMPLitude]`."""

    def translate(token: re.Match[str]) -> str:
        marks = {"[": "(?:", "]": ")?", "#": r"(\d*)", "*": r"\*"}
        return marks.get(token[0]) or f"(?:{token[0]}|{short(token[0])})"

    return re.compile(re.sub(r"[\[\]#*]|\w+", translate, notation), re.IGNORECASE)


Parser = Callable[[str], Any]


def flag(text: str) -> bool:
    if text.upper() not in ("0", "1", "ON", "OFF"):
        raise Refusal(-224)
    return text.upper() in ("1", "ON")


def number(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        raise Refusal(-104) from None
    if not math.isfinite(value):
        raise Refusal(-222)
    return value


def whole(text: str) -> int:
    return round(number(text))


def choice(*keywords: str) -> Parser:
    """A parser that takes either form of each keyword, and gives the short one."""
    forms = {form: short(keyword) for keyword in keywords for form in (keyword.upper(), short(keyword))}

    def parse(text: str) -> str:
        if text.upper() not in forms:
            raise Refusal(-224)
        return forms[text.upper()]

    return parse
