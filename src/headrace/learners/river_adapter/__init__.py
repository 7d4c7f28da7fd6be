"""Any River estimator as a model, named `MODULE:NAME`. Only `trust` works without River."""
