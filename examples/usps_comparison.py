"""The USPS comparison from Shogun's Multiclass Reductions tutorial, through the HTTP API.

    python examples/usps_comparison.py usps-train.npz usps-test.npz

Each file holds `X`, a row of 256 pixels per digit, and `y`. Needs a running server, NumPy and httpx.
"""

import argparse
import io
import os

import httpx
import numpy as np

ROWS_PER_CLASS = 200


def hinge(C):
    return {"type": "linear_svm", "loss": "hinge", "C": C}


# Name, strategy, and the seeds to average over.
METHODS = [
    ("one-vs-rest", {"type": "one_vs_rest", "learner": hinge(5)}, [0]),
    ("one-vs-one", {"type": "one_vs_one", "learner": hinge(2), "decoder": "vote"}, [0]),
    ("Crammer–Singer", {"type": "crammer_singer", "C": 5}, [0]),
    (
        "random dense code",
        {"type": "ecoc", "encoder": "random_dense", "decoder": "linear_loss", "learner": hinge(2)},
        range(5),
    ),
    (
        "Gaussian one-vs-rest",
        {"type": "one_vs_rest", "learner": {"type": "kernel_svm", "width": 2.1, "C": 1, "tol": 1e-5}},
        [0],
    ),
]


def draw_split(labels):
    """200 training and 200 test rows of each digit, as the tutorial draws them."""
    random = np.random.RandomState(0)
    by_class = [random.permutation(np.flatnonzero(labels == digit)) for digit in np.unique(labels)]
    train = np.transpose([rows[:ROWS_PER_CLASS] for rows in by_class]).ravel()
    test = np.transpose([rows[ROWS_PER_CLASS : 2 * ROWS_PER_CLASS] for rows in by_class]).ravel()
    return random.permutation(train), random.permutation(test)


def compare(client, paths):
    """For each method: its name, training seconds, test seconds and accuracy."""

    def post(path, **request):
        reply = client.post(path, **request)
        if reply.is_error:
            raise SystemExit(reply.json()["detail"])
        return reply.json()

    def upload(rows):
        file = io.BytesIO()
        np.savez(file, X=pixels[rows], y=labels[rows])
        return post("/datasets?format=npz", content=file.getvalue())["id"]

    def run(strategy, seed):
        spec = {
            "strategy": strategy,
            "seed": seed,
            "preprocess": {"scale": "unit_norm"},
            "validation": "none",
        }
        model = post("/train?wait=300", json={"dataset": train, **spec})["model_id"]
        report = post(f"/models/{model}/evaluate", json={"dataset": test})
        return report["fit"]["seconds"], report["predict_seconds"], report["accuracy"]

    pixels, labels = (np.concatenate([np.load(path)[name] for path in paths]) for name in ("X", "y"))
    train, test = map(upload, draw_split(labels))
    for name, strategy, seeds in METHODS:
        yield name, *np.mean([run(strategy, seed) for seed in seeds], axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", help="npz files, which are pooled")
    parser.add_argument("--url", default="http://127.0.0.1:8000")
    options = parser.parse_args()
    key = os.environ.get("MANYWAY_API_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    print(f"{'method':<22}{'training s':>12}{'test s':>9}{'accuracy':>10}")
    with httpx.Client(base_url=options.url, headers=headers, timeout=None) as client:
        for name, training, test, accuracy in compare(client, options.files):
            print(f"{name:<22}{training:>12.3f}{test:>9.3f}{accuracy:>10.2%}")


if __name__ == "__main__":
    main()
