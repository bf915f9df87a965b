"""How good a model is: hindcasts, scores and reports."""
