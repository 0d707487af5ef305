"""Segmenting an image of two textures from the discrete cosine transform (DCT) of its 8 x 8 blocks.

The textures are made here: a ribbed cloth, and a noise of the same brightness, contrast and pitch. With two
coefficients a block, the ribs' phase puts the cloth on a ring, which a Gaussian cannot follow. With all 64, every new
block falls in an empty cell of the histogram, which is left with the priors, while the other two improve.
Writes texture_segmentation.png to the working directory.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.fft import dctn
from scipy.ndimage import gaussian_filter

from parzen.sklearn import BayesClassifier

SIZE = 128
rng = np.random.default_rng(0)


def smooth_noise(grain):
    values = gaussian_filter(rng.normal(size=(SIZE, SIZE)), grain, mode="wrap")
    return values / values.std()


def textures():
    """Fresh images of the noise and of the cloth. Both are ribs, whose strength only the cloth keeps steady."""
    phase = 2 * np.pi * np.arange(SIZE) / 7
    noise = smooth_noise(1.8) * np.cos(phase) + smooth_noise(1.8) * np.sin(phase)
    cloth = 2**0.5 * np.cos(phase + smooth_noise(8))
    return [each + 0.2 * rng.normal(size=(SIZE, SIZE)) for each in (noise, cloth)]


def block_dct(image):
    """The 64 coefficients of the block at every position."""
    return dctn(np.lib.stride_tricks.sliding_window_view(image, (8, 8)), axes=(2, 3), norm="ortho").reshape(-1, 64)


X = np.concatenate([rng.choice(block_dct(each), 1500, replace=False) for each in textures()])
y = np.repeat([0, 1], 1500)
strongest = np.argsort(X.var(axis=0))[::-1]

rows, columns = np.mgrid[-1 : 1 : SIZE * 1j, -1 : 1 : SIZE * 1j]
is_cloth = np.hypot(rows, columns) < 0.72 + 0.12 * np.cos(3 * np.arctan2(rows, columns))
image = np.choose(is_cloth, textures())
blocks, truth = block_dct(image), is_cloth[4:-3, 4:-3]

figure, axes = plt.subplots(2, 4, figsize=(10, 5.4), layout="constrained", subplot_kw={"xticks": [], "yticks": []})
axes[0, 0].imshow(image, cmap="gray")
axes[0, 0].contour(is_cloth, [0.5], colors="orange", linewidths=1)
axes[0, 0].set_title("the image; cloth inside")
axes[1, 0].scatter(*X[:, strongest[:2]].T, c=y, cmap="coolwarm", s=2)
axes[1, 0].set(title="the two strongest coefficients", box_aspect=1)
for row, count in zip(axes, (2, 64), strict=True):
    kept = strongest[:count]
    for ax, density in zip(row[1:], ("histogram", "gaussian", "kde"), strict=True):
        found = BayesClassifier(density).fit(X[:, kept], y).predict(blocks[:, kept]).reshape(truth.shape)
        ax.imshow(found, cmap="coolwarm", vmin=0, vmax=1, interpolation="nearest")
        ax.set_title(f"{density}, {count}: {np.mean(found != truth):.0%} wrong")
        print(ax.get_title())
figure.savefig("texture_segmentation.png", dpi=80)
