"""What a user can ask for, written once for every way in."""

import math
from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

Label = int | str
ColumnType = Literal["number", "category", "text", "date"]
Scale = Literal["auto", "standard", "global", "unit_norm", "none"]
Rows = list[dict[str, Any] | list[Any]]
Positive = Annotated[float, Field(ge=1e-12, le=1e12)]
Scaling = Annotated[float, Field(ge=1e-30, le=1e30)]
Share = Annotated[float, Field(ge=1e-4, le=1)]
Leaves = Annotated[int, Field(ge=2, le=256)]
Metric = Literal["accuracy", "balanced_accuracy", "macro_f1", "log_loss"]
# A list is searched by validation.
Positives = Positive | Annotated[list[Positive], Field(min_length=1)]
Scalings = Scaling | Annotated[list[Scaling], Field(min_length=1)]
Encoder = Literal[
    "random_dense",
    "random_sparse",
    "one_vs_rest",
    "one_vs_one",
    "exhaustive",
    "hadamard",
    "discriminant",
    "forest",
]
AnyCodeDecoder = Literal[
    "hamming",
    "inverse_hamming",
    "euclidean",
    "attenuated_euclidean",
    "linear_loss",
    "hinge_loss",
    "exponential_loss",
    "logistic_loss",
    "loss_weighted",
]
PairDecoder = Literal["min_margin", "vote", "price", "hastie", "hamamura", "wu_lin_weng"]
OneVsRestDecoder = Literal["platt_normalized", "platt_softmax"]


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def _allow_one_of(self, first: str, second: str) -> Self:
        if getattr(self, first) is not None and getattr(self, second) is not None:
            raise ValueError(f"give {first} or {second}, not both")
        return self


def _by_type(*kinds: type[Spec]) -> BeforeValidator:
    """Lets a user give just a type's name, or leave `type` out to mean the first of `kinds`."""
    names = tuple(kind.model_fields["type"].default for kind in kinds)

    def expand(value: Any) -> Any:
        if isinstance(value, dict):
            return {"type": names[0], **value}
        return {"type": value} if isinstance(value, str) else value

    literal: Any = Literal
    return BeforeValidator(expand, json_schema_input_type=reduce(or_, kinds) | literal[names])


class LearnerSettings(Spec):
    """Of a learner. One that takes all classes at once is a method by itself."""

    @property
    def settings(self) -> Any:
        return self

    def with_settings(self, settings: Any) -> Self:
        return settings


class Solver(LearnerSettings):
    tol: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="About the share of the objective left to gain; for kernels, as LIBSVM's.",
    )
    max_iter: int | None = Field(None, ge=1, le=10**9, description="Iterations at most, per machine.")


class LinearSvm(Solver):
    type: Literal["linear_svm"] = "linear_svm"
    loss: Literal["squared_hinge", "hinge"] = "squared_hinge"
    C: Positives = 1.0
    fit_intercept: bool = True


class Logistic(Solver):
    type: Literal["logistic"] = "logistic"
    C: Positives = 1.0
    fit_intercept: bool = True


class KernelSvm(Solver):
    type: Literal["kernel_svm"] = "kernel_svm"
    kernel: Literal["rbf", "polynomial", "linear"] = "rbf"
    C: Positives = 1.0
    gamma: Scalings | None = Field(None, description="1 / (features × variance) unless given.")
    width: Scaling | None = Field(None, description="1 / gamma.")
    degree: int = Field(3, ge=1, le=20, description="Of the polynomial (gamma·x·z + coef0)^degree.")
    coef0: float = Field(0.0, ge=-1e12, le=1e12)

    @model_validator(mode="after")
    def _one_scaling(self) -> Self:
        return self._allow_one_of("gamma", "width")


class BoostedTrees(LearnerSettings):
    type: Literal["boosted_trees"] = "boosted_trees"
    learning_rate: Share | Annotated[list[Share], Field(min_length=1)] | None = Field(
        None, description="Scales each tree. Unless given, 0.1, and up to 0.3 beyond 100,000 rows."
    )
    leaves: Leaves | Annotated[list[Leaves], Field(min_length=1)] | None = Field(
        None, description="Of each tree, at most. Unless given, it grows with the rows and classes."
    )
    l2: Positives = Field(0.5, description="Added to a leaf's Hessian, which shrinks its values.")
    column_share: Share | Annotated[list[Share], Field(min_length=1)] | None = Field(
        None, description="Of the columns, that each tree may split. Unless given, half; less of over 64."
    )
    rounds: int | None = Field(
        None, ge=1, le=20_000, description="The number of trees. Unless given, held-out rows decide it."
    )


Learners = LinearSvm | Logistic | KernelSvm | BoostedTrees
Learner = Annotated[Learners, Field(discriminator="type"), _by_type(*get_args(Learners))]


class Auto(Spec):
    type: Literal["auto"] = "auto"
    metric: Metric = "accuracy"


class Softmax(Solver):
    type: Literal["softmax"] = "softmax"
    C: Positives | None = Field(None, description="Weight of the summed loss; 1 unless `l2` is given.")
    l2: Positive | None = Field(None, description="λ in mean loss + λ‖W‖².")
    fit_intercept: bool = True
    warm_start: str | None = Field(None, description="A model with the same features and classes.")

    @model_validator(mode="after")
    def _one_penalty(self) -> Self:
        return self._allow_one_of("C", "l2")


class CrammerSinger(Solver):
    type: Literal["crammer_singer"] = "crammer_singer"
    C: Positives = 1.0
    fit_intercept: bool = True


class Reduction(Spec):
    """A method that splits the classes into binary problems for its learner."""

    type: str
    learner: Learner = LinearSvm()

    @property
    def settings(self) -> Any:
        return self.learner

    def with_settings(self, settings: Any) -> Self:
        return self.but(learner=settings)


class OneVsRest(Reduction):
    type: Literal["one_vs_rest"] = "one_vs_rest"
    decoder: Literal[OneVsRestDecoder, AnyCodeDecoder] | None = Field(
        None, description="Else the margins are the scores."
    )


class OneVsOne(Reduction):
    type: Literal["one_vs_one"] = "one_vs_one"
    decoder: Literal[PairDecoder, AnyCodeDecoder] = "min_margin"


class Ecoc(Reduction):
    type: Literal["ecoc"] = "ecoc"
    encoder: Encoder | None = Field(None, description="`random_sparse` unless a `codebook` is given.")
    codebook: list[list[Literal[-1, 0, 1]]] | None = Field(
        None, min_length=1, description="A row per machine, a column per class in `classes` order."
    )
    code_length: int | None = Field(None, ge=1, description="The number of machines of a random code.")
    decoder: Literal[AnyCodeDecoder, PairDecoder, OneVsRestDecoder] = "hinge_loss"

    @model_validator(mode="after")
    def _one_code(self) -> Self:
        if self.code_length is not None and self.encoder not in (None, "random_dense", "random_sparse"):
            raise ValueError(f"code_length is for random codes; {self.encoder} has a length of its own")
        return self._allow_one_of("encoder", "codebook")._allow_one_of("code_length", "codebook")


Method = Softmax | CrammerSinger | OneVsRest | OneVsOne | Ecoc | BoostedTrees
Methods = list[Annotated[Method, Field(discriminator="type"), _by_type(*get_args(Method))]]


def _require_cold_start(methods: list[Method], role: str) -> None:
    if any(getattr(method, "warm_start", None) for method in methods):
        raise ValueError(f"{role} start cold; remove warm_start")


class Blend(Spec):
    """Its class scores are the weighted sum of its members'."""

    type: Literal["blend"] = "blend"
    members: Methods = Field(min_length=1, max_length=20)
    weights: list[Annotated[float, Field(ge=0, le=1e6)]] | None = Field(
        None, description="One for each member. Unless given, they are fitted on held-out rows."
    )

    @model_validator(mode="after")
    def _members_fit(self) -> Self:
        _require_cold_start(self.members, "members")
        if any(isinstance(value, list) for member in self.members for _, value in member.settings):
            raise ValueError("a member takes one value for each setting; give each value a member of its own")
        if self.weights is not None and (len(self.weights) != len(self.members) or not any(self.weights)):
            raise ValueError("give one weight for each member, and not all 0")
        return self


class Compare(Spec):
    type: Literal["compare"] = "compare"
    candidates: Methods = Field(min_length=1)
    metric: Metric = "accuracy"

    @model_validator(mode="after")
    def _no_warm_start(self) -> Self:
        _require_cold_start(self.candidates, "candidates")
        return self


Strategy = Annotated[
    Auto | Method | Compare | Blend,
    Field(discriminator="type"),
    _by_type(Auto, *get_args(Method), Compare, Blend),
]


TextMethod = Literal["auto", "tfidf", "embedding", "both"]


class Preprocess(Spec):
    scale: Scale = "auto"
    ignore: list[str] = Field([], description="Columns to leave out.")
    types: dict[str, ColumnType] = Field({}, description="Overrules the suggested type of a column.")
    text: TextMethod = Field(
        "auto",
        description="How text columns are read. `auto` is `both` where MANYWAY_TEXT_ENCODER names a sentence "
        "encoder, else `tfidf`.",
    )


class _Validation(Spec):
    group: str | None = Field(None, description="A column whose rows stay together in every split.")


class AutoValidation(_Validation):
    type: Literal["auto"] = "auto"


class CrossValidation(_Validation):
    type: Literal["cross_validation"] = "cross_validation"
    folds: int = Field(5, ge=2, le=100)


class Holdout(_Validation):
    type: Literal["holdout"] = "holdout"
    fraction: float = Field(0.2, gt=0, lt=1)


class LabelledDataset(Spec):
    dataset: str
    label_map: dict[str, Label] = Field({}, description="Label in this dataset → the model's class.")


class TestDataset(_Validation, LabelledDataset):
    type: Literal["test_dataset"] = "test_dataset"


class NoValidation(_Validation):
    type: Literal["none"] = "none"


Validation = Annotated[
    AutoValidation | CrossValidation | Holdout | TestDataset | NoValidation,
    Field(discriminator="type"),
    _by_type(AutoValidation, CrossValidation, Holdout, TestDataset, NoValidation),
]


class Privacy(Spec):
    private: str = Field(description="The column to hide. It is never a feature.")
    filter: Literal["linear", "network"] | None = Field(
        None, description="Unless given: linear, or a network if that leaves a leak."
    )
    dimensions: int | None = Field(None, ge=1, le=256, description="One less than the classes, unless given.")
    rho: Positive = Field(3.0, description="What the target's loss weighs against the adversary's.")
    optimizer: Literal["alternating", "kiwiel"] = "alternating"
    init: Literal["erasure", "privacy_lda", "pca", "random"] = "erasure"
    epsilon: float | None = Field(
        None, ge=1e-6, le=1e6, description="Makes `/transform` locally private, per row and per call."
    )


class InlineData(Spec):
    rows: Rows
    labels: list[Any] | None = None


class TrainSpec(Spec):
    """How to train, apart from which data to train on."""

    target: str | None = Field(None, description="Defaults to `y` for npz, and to `labels` inline.")
    strategy: Strategy = Auto()
    preprocess: Preprocess = Preprocess()
    validation: Validation = AutoValidation()
    class_weight: Literal["balanced"] | dict[str, Annotated[float, Field(ge=0, le=1e12)]] | None = None
    weight: str | None = Field(None, description="A column of row weights.")
    privacy: Privacy | None = None
    seed: int = Field(0, ge=0, lt=2**32)
    time_limit: float | None = Field(None, gt=0, le=1e9, description="Seconds.")

    @property
    def is_search(self) -> bool:
        if isinstance(self.strategy, Auto | Compare | Blend):
            return not isinstance(self.strategy, Blend)
        return any(isinstance(value, list) and len(value) > 1 for _, value in self.strategy.settings)

    @property
    def metric(self) -> Metric:
        return getattr(self.strategy, "metric", "accuracy")

    @property
    def seconds_allowed(self) -> float:
        """A search winds itself up at `time_limit`, and gets some grace in which to fit its best."""
        if self.time_limit is None:
            return math.inf
        return self.time_limit + (max(self.time_limit, 10) if self.is_search else 0)


class TrainRequest(TrainSpec):
    dataset: str | InlineData
    name: str | None = None


class RowOptions(Spec):
    keep: list[str] = Field([], description="Columns to echo verbatim, for joining.")


class RowsRequest(RowOptions):
    rows: Rows | None = None
    dataset: str | None = None


class PredictOptions(RowOptions):
    scores: bool = Field(False, description="Add the decoder's score for each class.")
    probabilities: bool = True
    top_k: int | None = Field(None, ge=1, description="Give only this many likeliest classes per row.")
    coverage: float | None = Field(
        None, gt=0, lt=1, description="Add label sets that hold the truth this often."
    )
    min_confidence: float | None = Field(None, ge=0, le=1, description="A less certain label becomes null.")
    explain: int | None = Field(None, ge=1, le=100, description="Add this many reasons for each label.")


class PredictRequest(PredictOptions, RowsRequest):
    model: str = Field(description="An id, `name`, `name@3` or `name@alias`.")


class ReadOptions(Spec):
    format: (
        Literal["csv", "json", "jsonl", "parquet", "arrow", "xlsx", "arff", "libsvm", "npz", "npy"] | None
    ) = None
    sheet: str | None = Field(None, description="Of a workbook: its name, or its number from 1.")
    encoding: str | None = Field(None, description="UTF-8 unless given.")
    header: bool | Annotated[int, Field(ge=1, le=10_000)] | None = Field(
        None, description="Whether there is one, or its row number from 1. Guessed unless given."
    )
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark; guessed unless given.")
    missing: list[str] = Field([], description="Further spellings of a missing cell.")

    @field_validator("header", mode="before")
    @classmethod
    def _row_one(cls, value: object) -> object:
        """In a query string, pydantic would take 1 for true."""
        return 1 if value == "1" else value
