"""Pictures, folders and video, from file to file. Nothing here imports torch."""
