"""Save three data sets that ship inside River, for the replays to send."""

import pandas as pd
from river.datasets import ChickWeights, Phishing, Shuttle

for name, dataset, target in [
    ("shuttle", Shuttle(), "anomaly"),
    ("phishing", Phishing(), "is_phishing"),
    ("chicks", ChickWeights(), "weight"),
]:
    pd.DataFrame(x | {target: y} for x, y in dataset).to_csv(f"{name}.csv", index=False)
