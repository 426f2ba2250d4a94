"""Scores by the papers' protocol, and counts of a model's work. Neither needs torch."""
