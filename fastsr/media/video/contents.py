"""Decides, before the work starts, what becomes of all that a source holds beside its video."""

import re
from collections.abc import Mapping
from fractions import Fraction

from av import AudioStream
from av.container import OutputContainer
from av.stream import Stream
from av.subtitles.stream import SubtitleStream

from fastsr.media.video.containers import Container
from fastsr.media.video.frames import Notify
from fastsr.media.video.reader import Reader, is_cover
from fastsr.media.video.tracks import ConvertedSound, ConvertedSubtitles, Cover, Track

# These describe how the source was stored, and would be false of the result.
_STORAGE_TAGS = re.compile(
    r"major_brand|minor_version|compatible_brands|encoder|software|vendor_id|alpha_mode"
    r"|(duration|bps|number_of_\w+|_statistics_\w+)(-\w+)?",
    re.IGNORECASE,
)
_QUICKTIME_TAGS = re.compile(
    r"title|artist|album|comment|copyright|date|genre|creation_time|location(-\w+)?", re.IGNORECASE
)


def tags(metadata: Mapping[str, str]) -> dict[str, str]:
    kept = {key: value for key, value in metadata.items() if not _STORAGE_TAGS.fullmatch(key)}
    # FFmpeg joins the values of a tag that is stored twice, and cannot read that as a date.
    if "creation_time" in kept:
        kept["creation_time"] = kept["creation_time"].partition(";")[0]
    return kept


def carry_contents(
    reader: Reader, output: OutputContainer, container: Container, notify: Notify
) -> dict[int, Track]:
    """Add the source's contents to `output`; return its tracks by their index in the source."""
    tracks, left_out = {}, []
    chapters = reader.container.chapters()
    for stream in reader.container.streams:
        if stream.index == reader.stream.index or _is_repeated(stream, bool(chapters)):
            continue
        if container.muxer == "matroska" and (stream.type == "attachment" or is_cover(stream)):
            _attach(stream, reader, output)
        elif track := _track(stream, reader, output, container):
            track.stream.metadata.update(tags(stream.metadata))
            track.stream.disposition = stream.disposition
            tracks[stream.index] = track
            if isinstance(track, ConvertedSound | ConvertedSubtitles):
                notify(_conversion(stream, track.stream))
            start = float((stream.start_time or 0) * stream.time_base)
            if not container.timestamps and start > reader.span.origin + 1 / reader.look.rate:
                left_out.append(f"the delay of {_title(stream)}")
        else:
            left_out.append(_title(stream))

    if any(key.lower() == "alpha_mode" for key in reader.stream.metadata):  # VP8's and VP9's
        left_out.append("transparency")
    if container.chapters:
        _carry_chapters(reader, output)
    elif chapters:
        left_out.append("chapters")

    metadata = tags(reader.container.metadata)
    output.metadata.update(metadata)
    left_out += [f"the tag {key}" for key in _carry_tags(metadata, output, container)]
    if left_out:
        notify(f"left out of the result: {', '.join(left_out)}")
    return tracks


def _is_repeated(stream: Stream, has_chapters: bool) -> bool:
    """QuickTime's chapter and timecode tracks, which FFmpeg also presents as chapters and a tag."""
    is_chapters = has_chapters and stream.name == "bin_data"
    return stream.type == "data" and (is_chapters or "timecode" in stream.metadata)


def _track(
    stream: Stream, reader: Reader, output: OutputContainer, container: Container
) -> Track | None:
    if stream.codec_context is None or container.audio is None:
        return None
    if is_cover(stream) and container.muxer == "mp4":
        return Cover(output.add_stream_from_template(stream, opaque=True), reader.span)
    if stream.type == "video" or (
        isinstance(stream, AudioStream) and not stream.codec_context.rate
    ):
        return None
    codec = stream.codec_context.codec
    if {codec.name, codec.canonical_name} & set(container.codecs or output.supported_codecs):
        return Track(output.add_stream_from_template(stream), reader.span)
    if isinstance(stream, AudioStream):
        channels = min(stream.codec_context.channels, container.channels)
        return ConvertedSound(output, stream, container.audio, channels, reader.span)
    if isinstance(stream, SubtitleStream) and codec.text_sub and container.subtitles:
        return ConvertedSubtitles(output, stream, container.subtitles, reader.span)
    return None


def _attach(stream: Stream, reader: Reader, output: OutputContainer) -> None:
    if stream.type == "attachment":
        output.add_stream_from_template(stream)
        return
    # FFmpeg presents an attached picture as a video stream with one packet, which comes first.
    kind = "jpeg" if _codec_name(stream) == "mjpeg" else _codec_name(stream)
    name = stream.metadata.get("filename", f"cover.{kind}")
    for step in reader.opening:
        for packet in step.packets:
            if packet.stream_index == stream.index:
                output.add_attachment(name, f"image/{kind}", bytes(packet))


def _carry_chapters(reader: Reader, output: OutputContainer) -> None:
    span, chapters = reader.span, []
    for chapter in reader.container.chapters():
        tick = float(chapter["time_base"])
        start = max(chapter["start"] * tick, span.start, span.origin) - span.origin
        end = min(chapter["end"] * tick, span.end) - span.origin
        if start < end or (chapter["start"] == chapter["end"] and start == end):
            chapter["start"], chapter["end"] = round(start * 1000), round(end * 1000)
            chapter["time_base"] = Fraction(1, 1000)
            chapters.append(chapter)
    output.set_chapters(chapters)


def _carry_tags(
    metadata: dict[str, str], output: OutputContainer, container: Container
) -> list[str]:
    """Return the keys that will be lost."""
    if not container.metadata:
        return list(metadata)
    if not (container.is_quicktime or container.muxer == "avi"):
        return []
    unusual = [key for key in metadata if not _QUICKTIME_TAGS.fullmatch(key)]
    # QuickTime's other kind of tag list takes any key, but no cover, and fewer players read it.
    if unusual and container.is_quicktime and not any(map(is_cover, output.streams)):
        output.container_options["movflags"] += "+use_metadata_tags"
        return []
    return unusual


def _conversion(source: Stream, result: Stream) -> str:
    notice = f"converting {_title(source)} to {_codec_name(result)}"
    before, after = (getattr(stream.codec_context, "channels", 0) for stream in (source, result))
    return notice if before == after else f"{notice}, mixed down from {before} to {after} channels"


def _codec_name(stream: Stream) -> str:
    return stream.codec_context.codec.canonical_name if stream.codec_context else ""


def _title(stream: Stream) -> str:
    kind = "cover" if is_cover(stream) else stream.type
    details = _codec_name(stream), stream.language, stream.metadata.get("filename")
    known = ", ".join(detail for detail in details if detail and detail != "und")
    return f"{kind} stream {stream.index}" + (f" ({known})" if known else "")
