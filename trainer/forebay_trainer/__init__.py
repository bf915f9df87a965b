"""Records, models, export, evaluation and the training host."""
