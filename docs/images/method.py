"""Draws method.png: the same rare class, raised by the published and by the joint method."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from lvqfro import LVQFRO, JointLVQFRO

rng = np.random.default_rng(4)
along = rng.uniform(0, 1, 36)
rare = np.column_stack([3 + 5 * along, 4 + 4.5 * along**2]) + rng.normal(0, 0.22, (36, 2))
X = np.vstack([rng.normal((5.5, 3), (2, 1.1), (420, 2)), rare])
y = np.repeat([0, 1], [420, 36])

figure = Figure(figsize=(10, 4.6), layout="constrained")
panels = {
    "LVQFRO: one term per column, drawn independently": LVQFRO(random_state=0),
    "JointLVQFRO: a span of terms, drawn together": JointLVQFRO(random_state=0),
}
for axes, (title, sampler) in zip(figure.subplots(1, 2, sharey=True), panels.items(), strict=True):
    new = sampler.fit_resample(X, y)[0][len(X) :]
    rules = sampler.rules_.pivot(index="rule", columns="column", values=["low", "high"])
    for _, rule in rules.iterrows():
        box = Rectangle(rule["low"].to_numpy(), *(rule["high"] - rule["low"]))
        axes.add_patch(box).set(fill=False, edgecolor="#2a7f62", label="a rule's safety intervals")
    axes.scatter(*X[y == 0].T, s=7, color="#b9bfc8", label="other rows")
    axes.scatter(*new.T, s=7, color="#f0953c", label="new rows")
    axes.scatter(*rare.T, s=20, color="#245a9c", label="real rare rows")
    axes.set(title=title, xlabel="x0")
    axes.spines[["top", "right"]].set_visible(False)
figure.axes[0].set_ylabel("x1")
handles, labels = figure.axes[0].get_legend_handles_labels()
figure.axes[0].legend(handles[-4:], labels[-4:], loc="upper left", frameon=False)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=110)
