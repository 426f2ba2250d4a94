"""Video, on PyAV: reader → network → writer, each on a thread of its own."""

from fastsr.media.video.encoders import Encoding
from fastsr.media.video.job import Outcome, upscale_video

__all__ = ["Encoding", "Outcome", "upscale_video"]
