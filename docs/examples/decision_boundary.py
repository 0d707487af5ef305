"""How the bandwidth shapes a decision boundary and its error rate.

A narrow kernel follows every training point and a wide one misses the bend. The error on the training rows cannot
tell: it is least where the kernel is narrowest. Writes decision_boundary.png to the working directory.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

from parzen.sklearn import BayesClassifier

X, y = make_moons(300, noise=0.3, random_state=0)
X_new, y_new = make_moons(20_000, noise=0.3, random_state=1)
plane = np.stack(np.meshgrid(np.linspace(-1.8, 2.8, 200), np.linspace(-1.4, 1.9, 200)), axis=-1)

figure, axes = plt.subplot_mosaic("abe;cde", figsize=(10, 4.2), width_ratios=[1, 1, 1.3], layout="constrained")
for name, bandwidth in zip("abcd", [0.03, 0.25, 2.0, "auto"], strict=True):
    model = BayesClassifier(bandwidth=bandwidth).fit(X, y)
    posterior = model.predict_proba(plane.reshape(-1, 2))[:, 1].reshape(200, 200)
    ax = axes[name]
    ax.contourf(plane[..., 0], plane[..., 1], posterior, np.linspace(0, 1, 7), cmap="coolwarm", alpha=0.45)
    ax.contour(plane[..., 0], plane[..., 1], posterior, [0.5], colors="black", linewidths=1)
    ax.scatter(*X.T, c=y, cmap="coolwarm", s=6)
    error = 1 - model.score(X_new, y_new)
    ax.set(title=f"bandwidth={bandwidth!r}: {error:.1%} wrong", xticks=[], yticks=[])
    print(ax.get_title())

bandwidths = np.geomspace(0.01, 3, 25)
models = [BayesClassifier(bandwidth=h).fit(X, y) for h in bandwidths]
ax = axes["e"]
ax.semilogx(bandwidths, [100 * (1 - model.score(X_new, y_new)) for model in models], label="new rows")
ax.semilogx(bandwidths, [100 * (1 - model.score(X, y)) for model in models], label="training rows")
ax.axhline(100 * error, color="black", linestyle=":", label="new rows, bandwidth='auto'")
ax.set(xlabel="bandwidth", ylabel="error rate, %")
ax.legend(loc="upper left")
figure.savefig("decision_boundary.png", dpi=80)
