"""An adaptive random forest in flat arrays, compiled with numba.

`models` has it as a headrace model, and `estimators` as a River estimator. The learning is in
`compiled`, which is imported at the first event. Pickles of 0.2's estimators name the modules
`estimators`, `models`, `parameters` and `storage`, so those must not move.
"""
