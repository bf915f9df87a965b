"""How good a model is: scores, peaks and a verdict, from its forecasts over a record."""
