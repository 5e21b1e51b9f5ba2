"""What is fitted on which data."""

from typing import NamedTuple

KERNELS = ("rbf", "polynomial")


class Case(NamedTuple):
    data: str
    reduction: str  # a strategy's type; `ecoc` has a dense code
    learner: str = ""  # a loss or a kernel
    C: float = 1.0

    @property
    def name(self) -> str:
        return " ".join(filter(None, [self.data, self.reduction, self.learner, f"C={self.C:g}"]))

    @property
    def has_kernel(self) -> bool:
        return self.learner in KERNELS

    def strategy(self) -> dict:
        if not self.learner:
            return {"type": self.reduction, "C": self.C}
        if self.has_kernel:
            learner = {"type": "kernel_svm", "kernel": self.learner}
        elif self.learner == "logistic":
            learner = {"type": "logistic"}
        else:
            learner = {"type": "linear_svm", "loss": self.learner}
        code = {"encoder": "random_dense"} if self.reduction == "ecoc" else {}
        return {"type": self.reduction, "learner": {**learner, "C": self.C}, **code}


SOFTMAX, CRAMMER_SINGER = ("softmax", ""), ("crammer_singer", "")
REST, PAIRS, CODE = (
    ("one_vs_rest", "squared_hinge"),
    ("one_vs_one", "squared_hinge"),
    ("ecoc", "squared_hinge"),
)
LOGISTIC, HINGE = ("one_vs_rest", "logistic"), ("one_vs_rest", "hinge")
RBF, RBF_REST, POLYNOMIAL = (
    ("one_vs_one", "rbf", 10),
    ("one_vs_rest", "rbf", 10),
    ("one_vs_one", "polynomial"),
)
LINEAR = [SOFTMAX, REST, LOGISTIC, PAIRS, CODE, HINGE, CRAMMER_SINGER]

METHODS_BY_DATA = {
    "iris": [SOFTMAX, REST, RBF],
    "digits": [SOFTMAX, REST, CRAMMER_SINGER, RBF],
    "usps": [
        *LINEAR,
        *((*each, C) for each in (SOFTMAX, REST) for C in (0.01, 100)),
        RBF,
        RBF_REST,
        POLYNOMIAL,
    ],
    "letter": [*LINEAR, RBF],
    "news20": [SOFTMAX, REST, LOGISTIC, HINGE, CRAMMER_SINGER],
    "tall": [SOFTMAX, REST],
    "wide": [SOFTMAX, REST],
    "sparse": [SOFTMAX, REST],
    "classes77": [SOFTMAX, REST, PAIRS],
    "classes1000": [SOFTMAX, REST],
    "badly_scaled": [SOFTMAX, REST],
    "imbalanced": [SOFTMAX, REST, RBF],
    "fashion20k": [RBF],
    "fashion": [SOFTMAX, REST, PAIRS],
}
CASES = [Case(data, *method) for data, methods in METHODS_BY_DATA.items() for method in methods]
