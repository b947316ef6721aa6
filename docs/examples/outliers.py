"""Section 4.3: graded anomaly scores, and the line at a false-alarm rate of 2%."""

import numpy as np
from gallery import panels, save, size
from sklearn.datasets import make_moons

from polyra_logic.estimators import SwarmOutlierDetector

rows = make_moons(size(2000), noise=0.06, random_state=0)[0]
model = SwarmOutlierDetector(false_alarm_rate=0.02).fit(rows)
x, y = np.meshgrid(np.linspace(-1.6, 2.6, size(240)), np.linspace(-1.1, 1.6, size(160)))
scores = model.decision_function(np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)
(ax,) = panels(1, width=6)
ax.figure.colorbar(ax.contourf(x, y, scores, 14, cmap="Blues"), label="decision_function")
ax.contour(x, y, scores, [0], colors="C1")
save("outliers")
