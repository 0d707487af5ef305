"""Old Faithful in one and two dimensions. Writes faithful.png, the README's picture, to the working directory."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import parzen

geyser = pd.read_csv(Path(__file__).parents[2] / "tests/data/faithful.csv")

eruptions = parzen.KDE(geyser["eruptions"], "loo")
print(f"leave-one-out bandwidth: {eruptions.bandwidth[0]:.3f} minutes")
print(f"density at 4.4 minutes: {eruptions.pdf(4.4):.3f}")
print(f"instruction set: {parzen.config()['isa']}")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.3), layout="constrained")
eruptions.plot(left)
parzen.KDE(geyser).plot(right)
right.plot(geyser["eruptions"], geyser["waiting"], "k.", markersize=2)
figure.savefig("faithful.png", dpi=100)
