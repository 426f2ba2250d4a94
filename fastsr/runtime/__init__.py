"""Running saved models. Nothing here imports torch."""

MAX_THREADS = 1024
"""The engine's limit, here so that a mistake is refused before any work."""
