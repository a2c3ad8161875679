"""A record of what was said to an instrument, and what it answered."""

import time
from collections import deque
from datetime import UTC, datetime
from pathlib import Path


class Transcript:
    """The latest lines: `>` sent, `<` received, `!` an event. Binary data is shown by its size."""

    def __init__(self, most: int = 20_000) -> None:
        self.lines: deque[tuple[float, str, str]] = deque(maxlen=most)

    def add(self, mark: str, text: str) -> None:
        self.lines.append((time.time(), mark, text[:400]))

    def sent(self) -> list[str]:
        """The commands, in order."""
        return [text for _, mark, text in list(self.lines) if mark == ">"]

    def text(self) -> str:
        return "".join(
            f"{datetime.fromtimestamp(when, UTC).isoformat(timespec='milliseconds')} {mark} "
            f"{text.encode('unicode_escape').decode('ascii')}\n"
            for when, mark, text in list(self.lines)
        )

    def save(self, path: str | Path) -> None:
        Path(path).write_text(self.text(), encoding="utf-8")
