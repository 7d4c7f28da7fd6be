"""headrace beside scikit-learn and a textbook's published figures, on small tables."""
