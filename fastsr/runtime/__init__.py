"""Running saved models. Nothing here imports torch."""
