"""A forest forecasts Seattle's highest temperature, and says which columns it leans on."""

import pandas as pd
from data_folder import find

import headrace

days = pd.read_csv(find("temps.csv"))

# The file runs through one year. Shuffled, it is a table like any other, as in the book.
days = days.sample(frac=1, random_state=0)

# `week` holds names of days, so it is read as a category. A quarter of the rows are held out.
result = headrace.learn(days, "actual", models=["arf"], holdout=0.25)

print("Mean absolute error on held-out days, in °F")
print(result.scores["holdout", "mae"][["arf", "mean"]].round(2).to_string(header=False))

print("\nPermutation importance, as each column's share")
shares = result.inspect()["importance"]["arf"]["shares"]
print(pd.Series(shares).round(3).to_string())
