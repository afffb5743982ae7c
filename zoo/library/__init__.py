"""What a user's own program builds on: Lightning modules and scikit-learn estimators."""
