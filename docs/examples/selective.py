"""Selective classification: a model answers only inside the hull of the class that it names."""

import numpy as np
from gallery import panels, save, size
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression

from polyra_logic.estimators import HullClassifier

X, y = make_blobs(size(2000), centers=[[0, 0], [3, 1]], random_state=0)
X, fresh, y, truth = *np.split(X, 2), *np.split(y, 2)
model = LogisticRegression().fit(X, y)
sure = model.predict_proba(X) > 0.9
hulls = [HullClassifier(max_halfspaces=4).fit(X, sure[:, k] & (y == k)) for k in (0, 1)]
answers = model.predict(fresh)
trusted = np.choose(answers, [hull.predict(fresh) for hull in hulls])
right = answers == truth
print(f"right: {right.mean():.1%} of all rows, and {right[trusted].mean():.1%} of those answered")
(ax,) = panels(1, width=6)
for label in (0, 1):
    ax.plot(*X[y == label].T, ".", color=f"C{label}", markersize=3)
for label, hull in enumerate(hulls):
    hull.region_.plot(ax, color=f"C{label}")
save("selective")
