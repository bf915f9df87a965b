"""How good a model is: hindcasts, their scores and peaks, and a verdict."""
