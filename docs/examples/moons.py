"""Section 4.2: a swarm for each class can answer "neither"."""

from gallery import panels, save, size
from sklearn.datasets import make_moons

from polyra_logic.estimators import SwarmClassifier

X, y = make_moons(size(5000), noise=0.06, random_state=0)
model = SwarmClassifier(reject_label=-1).fit(X, y)
fresh, truth = make_moons(size(5000), noise=0.06, random_state=1)
answers = model.predict(fresh)
print(f"right {(answers == truth).mean():.1%}, rejected {(answers == -1).mean():.1%}")
print("far from both:", model.predict([[2, 1]]))
(ax,) = panels(1, width=6)
for label, swarm in model.regions_.items():
    swarm.plot(ax, X[y == label][:500], color=f"C{label}")
ax.plot(2, 1, "r*", markersize=12)
save("moons")
