"""Chain the mill paper's blocks with scikit-learn, score them on held-out runs, and draw entropy.png."""

import numpy as np
import sklearn
from matplotlib import pyplot
from sklearn.model_selection import StratifiedGroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from millwatch import learn, report, simulate

RATE_HZ = 10_240
fills_pct = {"underload": 14, "normal": 30, "overload": 50}
runs = [(state, fill_pct + shift) for state, fill_pct in fills_pct.items() for shift in (-3, -1, 1, 3)]
windows = np.vstack(
    [simulate.Mill(seed).run(2, fill_pct).samples.reshape(4, -1) for seed, (_, fill_pct) in enumerate(runs)]
)
labels, groups = np.repeat([state for state, _ in runs], 4), np.repeat(range(len(runs)), 4)

pipeline = make_pipeline(
    learn.EWTDenoiser(RATE_HZ),
    learn.MultiscaleEntropy(scales=10),
    learn.WithinClassWhitener(),
    learn.AEPSOPNNClassifier(priors="equal", n_iterations=50, random_state=0),
)
with sklearn.config_context(enable_metadata_routing=True):
    scores = cross_val_score(pipeline, windows, labels, params={"groups": groups}, cv=StratifiedGroupKFold(4))
    pipeline.fit(windows, labels, groups=groups)
print(f"Accuracy on held-out runs of a simulated mill: {scores.mean():.0%}")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
report.plot_entropy_curves(pipeline[:2].transform(windows), labels, ax=left)
report.plot_swarm(pipeline[-1], ax=right)
figure.suptitle("A simulated mill")
figure.savefig("entropy.png")
