"""`linear`: logistic and linear regression."""
