"""What is fitted on which data."""

from typing import NamedTuple


class Case(NamedTuple):
    data: str
    reduction: str  # softmax, one_vs_rest or one_vs_one
    loss: str = ""
    C: float = 1.0

    @property
    def name(self) -> str:
        return " ".join(filter(None, [self.data, self.reduction, self.loss, f"C={self.C:g}"]))

    def strategy(self) -> dict:
        if not self.loss:
            return {"type": self.reduction, "C": self.C}
        learner = (
            {"type": "logistic"} if self.loss == "logistic" else {"type": "linear_svm", "loss": self.loss}
        )
        return {"type": self.reduction, "learner": {**learner, "C": self.C}}


CASES = [
    Case(data, *method)
    for data in ("usps", "letter", "fashion")
    for method in [
        ("softmax",),
        ("one_vs_rest", "squared_hinge"),
        ("one_vs_rest", "logistic"),
        ("one_vs_one", "squared_hinge"),
    ]
]
