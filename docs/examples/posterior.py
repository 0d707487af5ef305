"""Weighted posterior samples with a bound and an angle. Writes posterior.png to the working directory."""

import numpy as np
import pandas as pd

import parzen

# Fit offset + amplitude * cos(t - phase) to noisy points, by importance sampling from the prior.
rng = np.random.default_rng(3)
t = np.linspace(0, 2 * np.pi, 12, endpoint=False)
observed = 0.55 * np.cos(t - 0.6) + rng.normal(size=len(t))
draws = pd.DataFrame(
    {
        "amplitude": rng.uniform(0, 2.5, 8000),
        "phase": rng.uniform(0, 360, 8000),
        "offset": rng.normal(0, 0.6, 8000),
    }
)
amplitude, phase, offset = draws.to_numpy().T[..., None]
residuals = observed - offset - amplitude * np.cos(t - np.radians(phase))
likelihood = np.exp(-0.5 * (residuals**2).sum(axis=1))

posterior = parzen.KDE(draws, weights=likelihood, bounds={"amplitude": (0, None)}, periodic={"phase": (0, 360)})
print(posterior)
print(f"95% upper limit of the amplitude: {posterior.marginal('amplitude').ppf(0.95):.2f}")
for low, high in posterior.marginal("phase").intervals(0.95):
    print(f"95% interval of the phase: from {low:.0f} upward to {high:.0f} degrees")
print(f"chance of a phase within 45 degrees of zero: {posterior.probability({'phase': 315}, {'phase': 45}):.2f}")

posterior.plot(shares=[0.68, 0.95])[0, 0].figure.savefig("posterior.png", dpi=80)
