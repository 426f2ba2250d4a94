"""Video, on PyAV: reader → network → writer."""

from fastsr.media.video.encoders import Encoding
from fastsr.media.video.job import Outcome, upscale_video

__all__ = ["Encoding", "Outcome", "upscale_video"]
