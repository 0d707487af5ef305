"""Earthquake hot spots near Fiji. Writes earthquakes.png to the working directory."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import parzen

quakes = pd.read_csv(Path(__file__).parents[2] / "tests/data/quakes.csv")
places = quakes[["long", "lat"]]
known, later = places[::2], places[1::2]

# Contours from leave-one-out scores hold their share of new quakes. Those of the estimate's own mass need not.
kde = parzen.KDE(known)
for of in ["data", "estimate"]:
    half, most = (kde.pdf(later)[:, None] >= kde.levels([0.5, 0.95], of=of)).mean(axis=0)
    print(f"50% and 95% levels of the {of} hold {half:.0%} and {most:.0%} of the other quakes")
print(f"chance that a quake is west of 175 degrees: {kde.probability(high={'long': 175}):.3f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
kde.plot(left, shares=[0.25, 0.5, 0.95], color="C3")
left.plot(later["long"], later["lat"], "k.", markersize=1.5)

# The slab dips westward: quakes are shallow at the trench and deep a few degrees from it.
depths = parzen.KDE(quakes[["long", "depth"]], bounds={"depth": (0, None)})
for longitude in [181, 183, 186]:
    depths.conditional({"long": longitude}).plot(right, label=f"at {longitude}° east")
figure.savefig("earthquakes.png", dpi=80)
