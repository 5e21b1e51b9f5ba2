"""Make features that tell a penguin's species but not its sex.

With a server running: python hide_a_column.py [URL]
"""

import sys
from pathlib import Path

import httpx

PENGUINS = Path(__file__).with_name("penguins.csv")


def hide(client):
    """The report, and a CSV that can be shared."""
    dataset = client.post("/datasets", content=PENGUINS.read_bytes()).raise_for_status().json()["id"]
    spec = {"dataset": dataset, "target": "species", "privacy": {"private": "sex"}}
    model = client.post("/train?wait=300", json=spec).raise_for_status().json()["model_id"]
    shared = client.post(
        f"/models/{model}/transform",
        json={"dataset": dataset, "keep": ["species"]},
        headers={"Accept": "text/csv"},
    )
    return client.get(f"/models/{model}/metrics").json(), shared.raise_for_status().text


if __name__ == "__main__":
    with httpx.Client(
        base_url=sys.argv[1] if sys.argv[1:] else "http://127.0.0.1:8000", timeout=None
    ) as client:
        report, shared = hide(client)
    print(f"The species is told right for {report['accuracy']:.1%} of held-out rows.")
    print(report["privacy"]["summary"], *shared.splitlines()[:4], sep="\n")
