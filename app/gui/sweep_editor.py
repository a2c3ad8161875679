"""The `[sweep]` or `[tune]` table, a row for each setting that varies."""

from collections.abc import Iterable, Mapping
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from ...drivers.errors import InputError
from ...protocols.experiment import unit_of
from ...protocols.sweep import axes_of, expand
from ..backstage.document import Document, text_of, texts_of, value_of, values_of
from .form import Choice, problem_of
from .widgets import Scrolled, button, column, label, panel, restyle, row

_KINDS = {
    "list": ((), "values, such as 0.1, 0.2"),
    "range": (("from", "to", "points"), "from, to, points"),
    "log range": (("from", "to", "points"), "from, to, points"),
    "steps": (("from", "to", "step"), "from, to, step"),
    "as TOML": ((), "a value as the file has it"),
}


def _typed(values: Any) -> tuple[str, str]:
    """An axis as its kind and text."""
    if isinstance(values, list) and not any(isinstance(each, Mapping | list) for each in values):
        return "list", texts_of(values)
    if isinstance(values, Mapping):
        kind = "steps" if "step" in values else "log range" if values.get("log") else "range"
        if set(values) - {"log"} == set(names := _KINDS[kind][0]):
            return kind, texts_of([values[name] for name in names])
    return "as TOML", text_of(values)


class AxisRow(QWidget):
    def __init__(self, editor: "SweepEditor", key: str, values: Any) -> None:
        super().__init__()
        kind, text = _typed(values)
        self.key, self.kind, self.text, self.unit = Choice(), Choice(), QLineEdit(text), label(role="dim")
        self.key.addItems(sorted({*editor.keys, key}))
        self.key.setCurrentText(key)
        self.key.setMinimumWidth(200)
        self.kind.addItems(list(dict.fromkeys([*editor.kinds, kind])))
        self.kind.setCurrentText(kind)
        self.text.setCursorPosition(0)
        for signal in (self.key.activated, self.kind.activated, self.text.textEdited):
            signal.connect(self._explain)
            signal.connect(editor.commit)
        remove = button("Remove", lambda: editor.remove(self))
        self.setLayout(row(self.key, self.kind, self.text, self.unit, remove, grow=self.text))
        self._explain()

    def _explain(self) -> None:
        self.text.setPlaceholderText(_KINDS[self.kind.currentText()][1])
        self.unit.setText(unit_of(self.key.currentText()))

    def values(self) -> Any:
        kind, text = self.kind.currentText(), self.text.text()
        if kind == "as TOML":
            return text.strip() == "true" or value_of(text)
        values, names = values_of(text), _KINDS[kind][0]
        if not (names and values):
            return values
        extra = {f"value {number}": value for number, value in enumerate(values[3:], 4)}
        return dict(zip(names, values, strict=False)) | extra | ({"log": True} if kind == "log range" else {})


class SweepEditor(Scrolled):
    edited = Signal(object)

    def __init__(self, table: str, about: str, keys: Iterable[str], ranges: bool) -> None:
        super().__init__()
        self._table, self.keys, self._counts = table, list(keys), ranges
        self.kinds = list(_KINDS) if ranges else ["list", "as TOML"]
        self.rows: list[AxisRow] = []
        self._list, self.note = column(), label(wrap=True)
        self.add = button("Add a setting", self._add)
        parts = (label(about, "dim", wrap=True), self._list, row(self.add, None), self.note, None)
        self.setWidget(panel(column(*parts, margin=10)))

    def _axes(self) -> dict[str, Any]:
        """A row with nothing typed yet is not in the file."""
        return {each.key.currentText(): each.values() for each in self.rows if each.text.text().strip()}

    def _append(self, key: str, values: Any) -> None:
        self.rows.append(AxisRow(self, key, values))
        self._list.addWidget(self.rows[-1])

    def _add(self) -> None:
        used = {each.key.currentText() for each in self.rows}
        self._append(next(key for key in ["input.scale", "input.bias", *self.keys] if key not in used), [])
        self.rows[-1].text.setFocus()

    def remove(self, gone: AxisRow) -> None:
        self.rows.remove(gone)
        gone.deleteLater()
        self.commit()

    def commit(self) -> None:
        self.edited.emit({self._table: self._axes()})

    def show_document(self, document: Document[Any]) -> bool:
        table = document.get(self._table)
        axes = dict(axes_of(table)) if isinstance(table, Mapping) else {}
        if axes != self._axes():
            while self.rows:
                self.rows.pop().deleteLater()
            for key, values in axes.items():
                self._append(key, values)
        text, problem = "", problem_of(document.problems, self._table)
        keys = [each.key.currentText() for each in self.rows]
        if twice := [key for key in keys if keys.count(key) > 1]:
            problem = f"{twice[0]} has two rows, and only the last one counts."
        elif self._counts and axes and not document.problems:
            try:
                text = _size(document)
            except InputError as error:
                problem = str(error)
        self.note.setText(problem or text)
        restyle(self.note, "role", "bad" if problem else "")
        return bool(problem)


def _size(document: Document[Any]) -> str:
    experiment, count = document.settings(), 1
    for key, values in experiment.sweep.items():
        points = values.get("points") if isinstance(values, Mapping) else None
        count *= points if isinstance(points, int) and points > 1000 else len(expand({key: values}, unit_of))
    return f"{count:,} conditions × {experiment.repeats:,} repeats = {count * experiment.repeats:,} trials"
