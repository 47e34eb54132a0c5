"""Training examples, the objective and the trainer."""
