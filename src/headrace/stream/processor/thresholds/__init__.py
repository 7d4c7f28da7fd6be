"""Decision thresholds that keep to a false-positive budget."""
