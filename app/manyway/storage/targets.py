"""What a model predicts, which all versions of a name must share."""

from dataclasses import dataclass
from typing import Self

from manyway.errors import Conflict
from manyway.model.model import Model
from manyway.spec import Label
from manyway.tables.table import listed


@dataclass(frozen=True)
class Target:
    column: str | None
    classes: list[Label]

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(model.spec.target, list(model.classes))

    def check_successor(self, new: Self, name: str) -> None:
        """Classes may come and go, but not all at once: inline data calls every target `labels`."""
        # As text, because 0 and 1 become "0" and "1" when a class "other" joins them.
        if new.column != self.column or set(map(str, new.classes)).isdisjoint(map(str, self.classes)):
            raise Conflict(
                "name_has_other_target",
                f"The name {name!r} predicts {self}, and this model predicts {new}. "
                "Choose another name, or delete all versions of this one first.",
            )

    def __str__(self) -> str:
        return f"{self.column!r} ({listed(list(map(str, self.classes)), 5)})"
