"""Save the Statlog shuttle readings that ship inside River, for the replay to send."""

import pandas as pd
from river.datasets import Shuttle

pd.DataFrame(x | {"anomaly": y} for x, y in Shuttle()).to_csv("shuttle.csv", index=False)
