"""How good a model is. A figure that is undefined is None."""

from typing import Literal

from pydantic import BaseModel, Field

from manyway.spec import Blend, Label, Method

ScoredRows = Literal["cross_validation", "holdout", "test_dataset", "training"]


class ClassReport(BaseModel):
    label: Label
    rows: int
    precision: float | None
    recall: float | None
    f1: float | None
    calibration_error: float | None = Field(
        description="Gap between this class's probability and how often it is the label, in 15 bins."
    )


class Abstention(BaseModel):
    threshold: float
    answered: float = Field(description="Share of rows whose confidence reaches the threshold.")
    accuracy: float | None = Field(description="Among those rows.")


class Confusion(BaseModel):
    label: Label
    predicted: Label
    rows: int
    share: float = Field(description="Of the rows with this true label.")


class ReliabilityBin(BaseModel):
    rows: int
    confidence: float = Field(description="The mean probability of these rows' predicted labels.")
    accuracy: float


class SetReport(BaseModel):
    coverage: float = Field(description="As asked for.")
    covered: float = Field(description="Share of rows whose set holds the true label.")
    mean_size: float


class ColumnImportance(BaseModel):
    column: str
    importance: float = Field(description="The column's share of all contributions to explanations, by size.")


class LeaderboardEntry(BaseModel):
    strategy: Method | Blend = Field(discriminator="type")
    score: float = Field(description="By the report's `metric`, on held-out rows.")
    interval: tuple[float, float]
    rows: int = Field(description="Held-out rows that the candidate was scored on.")
    fit_seconds: float
    predict_seconds_per_row: float
    chosen: bool


class FitReport(BaseModel):
    seconds: float = Field(description="The final fit alone, without preprocessing or validation.")
    objective: float
    converged: bool
    machines: int


class CodebookReport(BaseModel):
    min_distance: float = Field(description="Between two classes' codes; a 0 against ±1 counts ½.")
    correctable_errors: int = Field(description="Machines that can err while the nearest code stays right.")
    machine_accuracy: list[float | None] | None = Field(
        description="Per machine, on the held-out rows of its classes; null without validation."
    )


class Adversaries(BaseModel):
    """The share of rows whose private label the best of each family guesses."""

    linear: float
    nonlinear: float


class FilterReport(BaseModel):
    type: Literal["linear", "network"]
    dimensions: int
    linear_rounds: int = Field(description="Played against a linear adversary.")
    nonlinear_rounds: int = Field(description="Played after those, against a nonlinear one.")
    cells: int | None = Field(description="If set, the output takes only this many values.")


class PrivacyReport(BaseModel):
    baseline_accuracy: float = Field(description="Of always guessing the commonest private label.")
    before: Adversaries
    after: Adversaries = Field(description="On rows that the filter never saw, without `epsilon`'s noise.")
    stored: Adversaries | None = Field(
        description="Through the stored filter, which was fitted on these rows."
    )
    rows: int = Field(description="Held-out rows that the adversaries were judged on.")
    leaks: bool = Field(description="Whether an adversary beats the baseline by more than chance.")
    summary: str
    filter: FilterReport


class Metrics(BaseModel):
    """The figures that follow from true labels and predictions alone."""

    rows: int
    correct: int
    accuracy: float
    accuracy_interval: tuple[float, float] = Field(description="Wilson's 95% interval, widened for groups.")
    baseline_accuracy: float = Field(description="Of always answering the commonest label of these rows.")
    balanced_accuracy: float
    macro_f1: float
    log_loss: float | None
    calibration_error: float = Field(description="Of the top label's probability, in 15 bins.")
    classes: list[Label]
    confusion_matrix: list[list[int]] = Field(description="True class by row, predicted class by column.")
    per_class: list[ClassReport]
    most_confused: list[Confusion] = Field(description="The commonest mistakes, the commonest first.")
    reliability: list[ReliabilityBin] = Field(description="The bins of `calibration_error` that have rows.")
    abstention: list[Abstention]
    unseen_labels: dict[str, int] = Field(description="Rows by label that the model lacks; counted as wrong.")


class Report(Metrics):
    source: ScoredRows = Field(description="Which rows were scored.")
    calibrated: bool
    sets: list[SetReport] | None = Field(description="How label sets do; null unless `calibrated`.")
    important_columns: list[ColumnImportance] = Field(description="The most important first.")
    leaderboard: list[LeaderboardEntry] | None = Field(None, description="The candidates of a search.")
    metric: str | None = Field(None, description="What the search chose by.")
    fit: FitReport
    codebook: CodebookReport | None = Field(None, description="For strategies made of binary machines.")
    privacy: PrivacyReport | None = Field(None, description="The audit of a privacy filter.")
    predict_seconds: float = Field(description="For all scored rows.")
    rows_seen_in_training: int | None = Field(
        None, description="For another dataset: rows whose features equal those of a training row."
    )
    warnings: list[str]
