"""Clusters and anomalies. With no test rows, a split of a table is an order of its rows."""

import pandas as pd
from river.datasets import Shuttle
from sklearn.cluster import DBSCAN, KMeans
from sklearn.ensemble import IsolationForest
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import headrace
from benchmarks.textbook.splits import read

# In the file's units. It is wider than the gaps within the ring, and narrower than its moat.
RING_RADIUS = 2.0


def ring(count):
    return _clusters(read("DBScanExample"), DBSCAN(RING_RADIUS), 2, count)


def fungus(count):
    return _clusters(read("FungusLocations"), KMeans(3, n_init=10, random_state=0), 3, count)


def shuttle(limit):
    """One pass in file order. Each row is scored before it is learned; the first has no score."""
    rows = pd.read_csv(Shuttle().path, nrows=limit)
    faults = rows.pop("anomaly")
    online = headrace.learn(rows, models=["anomaly"]).predictions["value"].fillna(0)
    batch = -IsolationForest(random_state=0).fit(rows).score_samples(rows)
    areas = {"anomaly": roc_auc_score(faults, online), "batch": roc_auc_score(faults, batch)}
    return pd.DataFrame([areas])


def _clusters(points, reference, k, count):
    """How far each method agrees with the reference, by the adjusted Rand index."""
    agreements = []
    for seed in range(count):
        mixed = points.sample(frac=1, random_state=seed)
        result = headrace.learn(
            mixed, models=["kmeans", "density"], parameters={"kmeans": {"k": k}}
        )
        found = result.predict(mixed)[["kmeans", "density"]]
        found["batch kmeans"] = KMeans(k, random_state=0).fit_predict(mixed)
        expected = reference.fit_predict(mixed)
        agreements.append({name: adjusted_rand_score(expected, found[name]) for name in found})
    return pd.DataFrame(agreements)
