"""Decision trees: `tree`, `bagging` and `mondrian`, and the parts that `arf` shares."""
