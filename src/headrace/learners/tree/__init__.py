"""`tree`, `bagging` and `mondrian`, and the outline by which any tree is shown."""
