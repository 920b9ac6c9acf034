"""Reading histories, evaluation and training."""
