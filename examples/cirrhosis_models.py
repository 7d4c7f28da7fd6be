"""A forest, a linear model and Gaussian naive Bayes learn cirrhosis side by side."""

import pandas as pd
from data_folder import find

import headrace

MODELS = ["arf", "linear", "gaussian-nb"]  # `linear` stands in for logistic regression.

# All 418 patients, gaps and categories included.
patients = pd.read_csv(find("cirrhosis.csv")).sample(frac=1, random_state=0)

# N_Days is the time until the outcome, so it is not known beforehand.
result = headrace.learn(patients, "Status", ignore=["ID", "N_Days"], models=MODELS, holdout=0.2)

print("On held-out patients, with the commonest class for comparison")
held_out = result.scores["holdout"].loc[[*MODELS, "majority"]]
print(held_out[["accuracy", "balanced_accuracy", "log_loss"]].round(3))

print("\nThe three most important columns")
for model, importance in result.inspect()["importance"].items():
    print(f"{model}: {', '.join(list(importance['shares'])[:3])}")
