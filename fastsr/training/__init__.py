"""Training: recipes, data, degradations and the loop."""
