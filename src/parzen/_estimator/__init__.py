"""What the estimators share: checking input, keeping samples, and reading their common arguments."""
