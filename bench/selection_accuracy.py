"""How close the chosen bandwidths come to the best: python bench/selection_accuracy.py [PART ...] [--samples N] [-v].

Errors are mean integrated squared errors, as a geometric mean over the test densities.
"""

import argparse
from pathlib import Path

import numpy as np
from harness import Table
from mixtures import BIVARIATE, MARRON_WAND
from scipy.stats import gaussian_kde

from parzen import KDE

NODES, WIDTH = 8192, 16.0
GRID = (np.arange(NODES) / NODES - 0.5) * WIDTH
FREQUENCIES = 2 * np.pi * np.fft.rfftfreq(NODES, WIDTH / NODES)
FIXED = np.geomspace(0.005, 1.5, 240)
TRANSFERS = np.exp(-0.5 * (FIXED[:, None] * FREQUENCIES) ** 2)


def fixed_errors(x, truth):
    """The error at each h of FIXED, by Parseval's identity. A point off the grid overlaps with nothing."""
    position = (x[np.abs(x) < 7] - GRID[0]) / WIDTH * NODES
    cell, part = position.astype(int), position % 1
    binned = (np.bincount(cell, 1 - part, NODES) + np.bincount(cell + 1, part, NODES)) / len(x)
    data = np.fft.rfft(binned) / np.sinc(FREQUENCIES * WIDTH / NODES / (2 * np.pi)) ** 2
    true = np.fft.rfft(truth) * WIDTH / NODES
    overlap = TRANSFERS**2 @ abs(data) ** 2 - 2 * TRANSFERS @ (data * true.conj()).real + (abs(true) ** 2).sum()
    return 2 * overlap / WIDTH + (len(x) - len(position)) / (2 * np.sqrt(np.pi) * FIXED * len(x) ** 2)


def heaped(x, rng, step):
    return np.where(rng.random(len(x)) < 0.3, np.round(x / step) * step, x)


FAULTS = {
    "clean": lambda x, rng: x,
    "rounded to 0.1": lambda x, rng: np.round(x, 1),
    "rounded to 0.25": lambda x, rng: np.round(x * 4) / 4,
    "one outlier": lambda x, rng: np.r_[x, 1e4],
    "each row thrice": lambda x, rng: np.repeat(x, 3),
    "resampled": lambda x, rng: rng.choice(x, len(x)),
    "thrice, rounded to 0.01": lambda x, rng: np.repeat(np.round(x, 2), 3),
    "30% heaped on halves": lambda x, rng: heaped(x, rng, 0.5),
    "30% heaped on units": lambda x, rng: heaped(x, rng, 1),
}


def compare_on_line(table, label, n, fault, methods, options):
    """Prints each method's error over that of the best fixed bandwidth for each sample."""
    ratios = []
    for number, mixture in enumerate(MARRON_WAND.values()):
        rng, truth, errors = np.random.default_rng([options.seed, n, number]), mixture.pdf(GRID[:, None]), []
        for _ in range(max(2, options.samples * 1000 // max(n, 1000))):
            x = fault(mixture.sample(n, rng)[:, 0], rng)
            curve = fixed_errors(x, truth)
            errors.append([curve.min(), *(error_of(x, method, curve, truth) for method in methods)])
        ratios.append(np.mean(errors, 0)[1:] / np.mean(errors, 0)[0])
    table.row(label, n, *(f"{ratio:.2f}" for ratio in np.exp(np.log(ratios).mean(0))))
    for method, column in zip(methods if options.verbose else (), np.transpose(ratios), strict=False):
        print(f"{method:>20}", *(f"{ratio:.2f}" for ratio in column))


def error_of(x, method, curve, truth):
    if method == "adaptive":
        return ((KDE(x, adaptive=True).pdf(GRID) - truth) ** 2).mean() * WIDTH
    return np.interp(np.log(KDE(x, method).bandwidth[0]), np.log(FIXED), curve)


def line(options):
    methods = ["auto", "sheather-jones", "lscv", "loo", "scott"]
    table = Table("Marron-Wand densities, error over the best fixed bandwidth's", "data", "n", *methods)
    for n in (100, 1000, 10_000):
        compare_on_line(table, "clean", n, FAULTS["clean"], methods, options)


def faults(options):
    methods = ["auto", "silverman", "silverman-robust"]
    table = Table("Marron-Wand densities with faults, error over the best fixed bandwidth's", "data", "n", *methods)
    for label, fault in list(FAULTS.items())[1:]:
        for n in (1000, 20_000):
            compare_on_line(table, label, n, fault, methods, options)


def adaptive(options):
    methods = ["adaptive", "auto"]
    table = Table("Marron-Wand densities, error over the best fixed bandwidth's", "data", "n", *methods)
    for n in (200, 1000, 10_000):
        compare_on_line(table, "clean", n, FAULTS["clean"], methods, options)


def plane(options):
    axis = np.linspace(-7, 7, 200)
    nodes = np.stack(np.meshgrid(axis, axis, indexing="ij"), -1).reshape(-1, 2)
    table = Table("Bivariate densities, error over that of SciPy's default", "n", "auto", "adaptive")
    for n in (500, 10_000):
        ratios = []
        for number, mixture in enumerate(BIVARIATE.values()):
            rng, truth, errors = np.random.default_rng([options.seed, n, number]), mixture.pdf(nodes), []
            for _ in range(options.samples if n == 500 else 2):
                x = mixture.sample(n, rng)
                fits = [KDE(x, gaussian_kde(x.T).covariance), KDE(x), KDE(x, adaptive=True)]
                errors.append([((fit.grid(200, (-7, 7)).density.ravel() - truth) ** 2).sum() for fit in fits])
            ratios.append(np.mean(errors, 0)[1:] / np.mean(errors, 0)[0])
        table.row(n, *(f"{ratio:.3f}" for ratio in np.exp(np.log(ratios).mean(0))))
        if options.verbose:
            print(np.round(ratios, 2).T)


def real_tables():
    from sklearn import datasets

    quakes = np.loadtxt(Path(__file__).parents[1] / "tests/data/quakes.csv", delimiter=",", skiprows=1)
    names = ("iris", "diabetes", "wine", "breast_cancer")
    return {"quakes": quakes} | {name: getattr(datasets, f"load_{name}")().data for name in names}


def tables(options):
    table = Table("Held-out log-likelihood per row, 5 folds", "table", "shape", "SciPy", "auto", "adaptive")
    for name, x in real_tables().items():
        folds = np.random.default_rng(options.seed).permutation(len(x)) % 5
        scores = []
        for fold in range(5):
            train, test = x[folds != fold], x[folds == fold]
            ours = (KDE(train, adaptive=flag).logpdf(test).mean() for flag in (False, True))
            scores.append([gaussian_kde(train.T).logpdf(test.T).mean(), *ours])
        table.row(name, x.shape, *(f"{score:.2f}" for score in np.mean(scores, 0)))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (line, faults, adaptive, plane, tables)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--samples", type=int, default=20, help="per density, and fewer above n = 1000")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-v", "--verbose", action="store_true", help="also print each density's figure")
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments)
