"""The graph and its float evaluator, the saved model, errors, and running outside programs."""
