"""The explorer's two boxes, and the ways to fill them. Whatever a user has put there can be had back."""

import ipywidgets as w

from dedal.bio.display import printable
from dedal.widgets import pairs
from dedal.widgets.pairs import Pair
from dedal.widgets.view import choice, row

YOURS, ROLES = "Your own", ("query", "target")


class Inputs:
    def __init__(self) -> None:
        self.example = choice("Example", [YOURS, *pairs.examples()])
        self.upload = w.FileUpload(description="Upload FASTA", multiple=True, layout={"width": "auto"})
        self.texts = [
            w.Textarea(placeholder=f"The {role}: a sequence, or a FASTA record", rows=3, layout={"flex": "1"})
            for role in ROLES
        ]
        self.pickers = [choice(role.capitalize(), ()) for role in ROLES]
        self.picking = row(*self.pickers)
        self.picking.layout.display = "none"
        self._records: list[str] = []  # all that the user has given, as text
        self._preset: Pair | None = None  # an example or the arguments, which may have a reference
        self._own = ["", ""]  # what the boxes held before an example was chosen

    @property
    def values(self) -> list[str]:
        return [box.value for box in self.texts]

    def pair(self) -> Pair:
        """What the boxes say. Several records in one are spread over both, and the rest can be picked."""
        if self._preset and self.values == self._preset.texts():
            return self._preset.checked()
        self.example.value = YOURS
        for k, role in enumerate(ROLES):
            if len(records := pairs.records_in(self.values[k], role)) > 1:
                self.texts[k].value = records[0]
                if not self._is_own(self.values[1 - k]):
                    self.texts[1 - k].value = records[1]
                self._keep(records)
        self._keep([])
        return pairs.from_texts(*self.values)

    def preset(self, pair: Pair) -> None:
        self._preset = pair
        self.fill(pair.texts())

    def fill(self, texts: list[str]) -> None:
        for box, text in zip(self.texts, texts, strict=True):
            box.value = text

    def take_example(self) -> None:
        if self.example.value == YOURS:
            self.fill(self._own)
            return
        if not any(self.values == example.texts() for example in pairs.examples().values()):
            self._own = self.values
            self._keep([text for text in self._own if text.strip()])
        self.preset(pairs.examples()[self.example.value])

    def take_upload(self) -> None:
        files, self.upload.value = self.upload.value, ()
        records = [text for file in files for text in pairs.uploaded(file["name"], bytes(file["content"]))]
        self._keep([*filter(self._is_own, self.values), *records])
        if len(records) > 1:
            self.fill(records[:2])
        elif records:
            self.texts[self._is_own(self.values[0])].value = records[0]

    def take_picked(self, k: int) -> None:
        picked = self.pickers[k].value
        self._keep(list(filter(self._is_own, self.values)))
        self.texts[k].value = picked or self.values[k]

    def _is_own(self, text: str) -> bool:
        return bool(text.strip()) and not (self._preset and text in self._preset.texts())

    def _keep(self, texts: list[str]) -> None:
        """The menus show once they hold something that the boxes do not."""
        self._records = list(dict.fromkeys([*self._records, *texts]))
        options = [
            (f"{k}. {printable(t.lstrip('> ').split()[0])[:40]}", t)
            for k, t in enumerate(self._records, 1)
            if t.strip("> \n")
        ]
        for picker, text in zip(self.pickers, self.values, strict=True):
            if list(picker.options) != options:
                picker.options = options
            picker.value = text if text in dict(options).values() else None
        self.picking.layout.display = None if set(self._records) - set(self.values) else "none"
