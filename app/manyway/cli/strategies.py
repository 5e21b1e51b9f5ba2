"""A model's resolved strategy in words."""

from typing import Any

from manyway.cli.terminal import say, show_table

_SETTINGS = ("C", "gamma", "landmarks", "learning_rate", "leaves", "l2", "column_share", "rounds")


def members(strategy: dict[str, Any]) -> list[tuple[dict[str, Any], float]]:
    """A blend's, each with its weight. Other strategies have none."""
    return list(zip(strategy.get("members", []), strategy.get("weights") or [], strict=False))


def method_name(method: dict[str, Any]) -> str:
    learner = method.get("learner", {})
    parts = method["type"], method.get("encoder"), learner.get("type"), learner.get("kernel")
    return " ".join(filter(None, parts))


def show_members(strategy: dict[str, Any]) -> None:
    if rows := [(method_name(each), weight, _settings(each)) for each, weight in members(strategy)]:
        say("")
        show_table(("Member", "Weight", "Settings"), rows)


def _settings(method: dict[str, Any]) -> str:
    learner = method.get("learner", method)
    given = [name for name in _SETTINGS if isinstance(learner.get(name), int | float)]
    return ", ".join(f"{name} {learner[name]:.5g}" for name in given)
