"""Feature selection on diabetes with noise added, and PCA on the digits."""

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline

from benchmarks.textbook.classification import batch_accuracy
from benchmarks.textbook.splits import held_out, read, splits_of

NOISE = [f"noise{number:02}" for number in range(50)]
KEPT = 8  # As many as diabetes has columns of its own.
COMPONENTS = 10


def noisy_diabetes(count):
    table = read("diabetes")
    noise = np.random.default_rng(0).normal(size=(len(table), len(NOISE)))
    # The noise comes first, so that no tie is settled in favour of a real column.
    return splits_of(pd.DataFrame(noise, columns=NOISE).join(table), "Outcome", count)


def selection(noisy):
    clean = noisy._replace(
        train=noisy.train.drop(columns=NOISE), test=noisy.test.drop(columns=NOISE)
    )
    forest, best = RandomForestClassifier(random_state=0), SelectKBest(k=KEPT)
    return {
        "clean": held_out(clean.learn("arf"), "accuracy")["arf"],
        "noisy": held_out(noisy.learn("arf"), "accuracy")["arf"],
        "selected": held_out(noisy.learn("arf", select=KEPT), "accuracy")["arf"],
        "batch clean": batch_accuracy(clean, forest),
        "batch noisy": batch_accuracy(noisy, forest),
        "batch selected": batch_accuracy(noisy, make_pipeline(best, forest)),
    }


def pca(split):
    """The share of the test rows' variance that lies along each method's components."""
    # Inspecting a baseline spares the work of examining a real model.
    found = split.learn("gaussian-nb", pca=COMPONENTS).inspect("majority")["steps"]["pca"]
    train, test = (rows.drop(columns=split.target) for rows in (split.train, split.test))
    weights = pd.DataFrame(found["components"]).div(pd.Series(found["scale"]), axis=0)
    # Made orthonormal, the weights cannot claim variance by their length or by overlapping.
    online, _ = np.linalg.qr(weights.reindex(test.columns).fillna(0))
    batch = PCA(COMPONENTS, random_state=0).fit(train).components_.T
    explained, by_batch = ((test @ axes).var().sum() / test.var().sum() for axes in (online, batch))
    return {"pca": explained, "batch pca": by_batch}
