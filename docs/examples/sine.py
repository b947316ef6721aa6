"""Section 4.4: a noisy sine as a shape, and its range at pi."""

import numpy as np
from gallery import panels, save, size

from polyra_logic.estimators import SwarmRegressor

rng = np.random.default_rng(0)
x = rng.uniform(0, 2 * np.pi, (size(10_000), 1))
model = SwarmRegressor().fit(x, np.sin(x[:, 0]) + rng.uniform(-0.05, 0.05, len(x)))
((low, high),) = model.predict_interval([[np.pi]])
print(f"At pi: {low:.3f} to {high:.3f}")
model.region_.plot(panels(1, width=7)[0]).plot([np.pi, np.pi], [low, high], "C1", linewidth=3)
save("sine")
