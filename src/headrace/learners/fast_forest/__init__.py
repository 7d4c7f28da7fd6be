"""An adaptive random forest in flat arrays, compiled with numba.

`models` and `estimators` are its two faces, and `columns` turns their events into rows. `layout`
names the arrays, `room` sizes them, `contents` and `storage` save them, `retiring` takes columns
out of them, and `summary` describes them. The learning is in `compiled`, which
is imported when a model first learns or answers.
"""
