"""Which tap is wired to which input of the scope or DAQ."""

import re
from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from ..backstage.document import Document, text_of, value_of
from .form import problem_of
from .widgets import Scrolled, button, column, given, label, panel, restyle, row

_ABOUT = {
    "daq": "Tap 0 is the node, and numbers rise along the line. A row may hold runs: Dev1/ai0:7 and 1:8.",
    "scope": "Tap 0 is the node, and numbers rise along the line. Channels are ch1, ch2 and so on.",
    "": "A model has no wires: its taps are set under Circuit. For instruments, start from New.",
}


class TapRow(QWidget):
    def __init__(self, editor: "TapEditor", channel: str, taps: str) -> None:
        super().__init__()
        self.channel = given(QLineEdit(channel), accessibleName="channel")
        self.taps = given(QLineEdit(taps), accessibleName="tap", placeholderText="tap number")
        for field in (self.channel, self.taps):
            field.textEdited.connect(editor.commit)
        remove = button("Remove", lambda: editor.remove(self))
        self.setLayout(row(label("Input"), self.channel, label("reads tap"), self.taps, remove))


class TapEditor(Scrolled):
    edited = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[TapRow] = []
        self._role = ""
        self._list, self._about, self.note = column(), label(role="dim", wrap=True), label(wrap=True)
        self.add = button("Add an input", self._add)
        self.setWidget(
            panel(column(self._about, self._list, row(self.add, None), self.note, None, margin=10))
        )

    def _taps(self) -> dict[str, Any]:
        typed = ((each.channel.text().strip(), each.taps.text().strip()) for each in self.rows)
        return {channel: value_of(taps) for channel, taps in typed if channel and taps}

    def _append(self, channel: str, taps: str) -> None:
        self.rows.append(TapRow(self, channel, taps))
        self._list.addWidget(self.rows[-1])

    def _add(self) -> None:
        before = self.rows[-1].channel.text() if self.rows else "Dev1/ai" if self._role == "daq" else "ch0"
        self._append(re.sub(r"(?:\d+:)?(\d*)$", lambda end: str(int(end[1] or -1) + 1), before, count=1), "")
        self.rows[-1].taps.setFocus()

    def remove(self, gone: TapRow) -> None:
        self.rows.remove(gone)
        gone.deleteLater()
        self.commit()

    def commit(self) -> None:
        self.edited.emit({f"{self._role}.taps": self._taps()})

    def show_document(self, document: Document[Any]) -> bool:
        self._role = next((role for role in ("scope", "daq") if document.get(role) is not None), "")
        taps = document.get(f"{self._role}.taps")
        taps = taps if isinstance(taps, Mapping) else {}
        if taps != self._taps():
            while self.rows:
                self.rows.pop().deleteLater()
            for channel, numbers in taps.items():
                self._append(channel, text_of(numbers))
        self._about.setText(_ABOUT[self._role])
        self.add.setVisible(bool(self._role))
        problem = problem_of(document.problems, f"{self._role}.taps") or document.problems.get(self._role, "")
        problem = problem if "tap" in problem or "channel" in problem else ""
        channels = [each.channel.text().strip() for each in self.rows]
        if twice := [channel for channel in channels if channels.count(channel) > 1]:
            problem = f"{twice[0]} has two rows, and only the last one counts."
        self.note.setText(problem)
        restyle(self.note, "role", "bad")
        return bool(problem)
