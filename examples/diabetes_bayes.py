"""Gaussian naive Bayes screens for diabetes. All that it has learned fits in two small tables."""

import pandas as pd
from data_folder import find

import headrace

patients = pd.read_csv(find("diabetes.csv"))
result = headrace.learn(patients, "Outcome", models=["gaussian-nb"], holdout=0.2)
learned = result.inspect()["knowledge"]["gaussian-nb"]

print("Priors")
print(pd.Series(learned["priors"]).sort_index().round(3).to_string())

print("\nMean and deviation in each class")
gaussians = {
    column: {label: "{mean:.2f} ± {deviation:.2f}".format(**each) for label, each in row.items()}
    for column, row in learned["numbers"].items()
}
print(pd.DataFrame(gaussians).sort_index().T)

held_out = result.report["models"]["gaussian-nb"]["holdout"]
diabetic = held_out["classes"]["1"]  # Classes are always strings.
print(f"\nOn {held_out['scored']} held-out patients")
print(f"accuracy     {held_out['accuracy']:.3f}")
print(f"sensitivity  {diabetic['sensitivity']:.3f}")
print(f"specificity  {diabetic['specificity']:.3f}")
