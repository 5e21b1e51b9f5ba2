"""A model's report as text."""

from typing import TYPE_CHECKING

from manyway.cli.terminal import say, show_table, warn

if TYPE_CHECKING:
    from manyway.model.report import Report
    from manyway.replies import ModelSummary

_SHOWN_ROWS = 5


def versioned_name(model: "ModelSummary") -> str | None:
    return model.name and f"{model.name}@{model.version}"


def title(model: "ModelSummary") -> str:
    return f"{versioned_name(model)} ({model.id})" if model.name else model.id


def show_report(report: "Report") -> None:
    low, high = report.accuracy_interval
    say(f"Accuracy {report.accuracy:.1%} ({low:.1%} to {high:.1%}), baseline {report.baseline_accuracy:.1%}")
    say(f"Balanced accuracy {report.balanced_accuracy:.1%}, macro F1 {report.macro_f1:.3f}")
    say(f"Scored on {report.rows:,} rows: {report.source.replace('_', ' ')}")
    if report.privacy:
        say(report.privacy.summary)
    tables: dict[tuple[str, ...], list[tuple]] = {
        ("Class", "Rows", "Precision", "Recall", "F1"): [
            (str(each.label), each.rows, each.precision, each.recall, each.f1) for each in report.per_class
        ],
        ("Class", "Mistaken for", "Rows"): [
            (str(each.label), str(each.predicted), each.rows) for each in report.most_confused[:_SHOWN_ROWS]
        ],
        ("Column", "Importance"): [
            (each.column, each.importance) for each in report.important_columns[:_SHOWN_ROWS]
        ],
    }
    for headers, rows in tables.items():
        if rows:
            say("")
            show_table(headers, rows)
    warn(report.warnings)
