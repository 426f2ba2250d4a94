"""Single pictures as people bring them, through `fastsr upscale`. Pillow is the second opinion."""

import os
import re
import struct
import zlib
from io import BytesIO
from unittest.mock import Mock

import numpy as np
import pytest
import pyvips
import tifffile
from PIL import Image, ImageCms, ImageDraw, ImageOps, ImageSequence, PngImagePlugin

from fastsr.media.reading import read_header, read_picture
from fastsr.runtime import resampling
from python_tests.command import run
from python_tests.media.pictures import distance, enlarged, load, load_deep, names_in, save, scene

ORIENTATION, MAKE, EXIF_IFD, TAKEN = 0x112, 0x10F, 0x8769, 0x9003
NOISE = np.random.default_rng(0).integers(0, 256, (3, 64, 64, 3), np.uint8)
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><a tiff:Orientation="6">holiday</a></x:xmpmeta>'


@pytest.fixture
def convert(upscale):
    def convert(source, suffix=".png", *options):
        target = source.with_name(f"result of {source.name}{suffix}")
        upscale(source, "-o", target, *options)
        return target

    return convert


@pytest.fixture
def refusal(upscale, tmp_path):
    """The message, having checked that it names the file and that nothing was written."""

    def refusal(source, suffix=".png", *options):
        before = names_in(tmp_path)
        message = upscale(source, "-o", tmp_path / f"result{suffix}", *options, status=1).stderr
        assert source.name in message
        assert names_in(tmp_path) == before
        return message

    return refusal


def builtin_profile(name):
    return pyvips.Image.profile_load(name)


def animation(path, frames=None, **options):
    first, *rest = map(Image.fromarray, frames or [scene(seed=seed) for seed in range(3)])
    first.save(path, save_all=True, append_images=rest, **options)
    return path


def frames_of(path):
    with Image.open(path) as image:
        return [
            (np.asarray(frame.convert("RGB")), frame.info.get("duration"), frame.info.get("loop"))
            for frame in ImageSequence.Iterator(image)
        ]


@pytest.mark.parametrize(
    ("name", "error"),
    [("PNG", 0), ("TIFF", 0), ("JPEG", 3), ("WEBP", 3), ("AVIF", 3), ("GIF", 4)],
)
def test_each_format_is_read_and_kept(tmp_path, upscale, name, error):
    source = save(tmp_path / f"a.{name.lower()}")
    upscale(source)
    target = tmp_path / f"a_x2.{name.lower()}"
    with Image.open(target) as image:
        assert image.format == name
    assert distance(load(target, "RGB"), enlarged(load(source, "RGB"))) <= error


@pytest.mark.parametrize("suffix", [".jpg", ".webp", ".avif"])
def test_quality(tmp_path, convert, suffix):
    source = save(tmp_path / "a.png")
    low, high = (
        distance(load(convert(source, f"{q}{suffix}", "--quality", q)), enlarged(scene()))
        for q in (10, 100)
    )
    assert high < 1 < low


@pytest.mark.parametrize("kind", ["RGBA", "LA", "palette", "colour key"])
def test_hidden_colour_stays_hidden(tmp_path, convert, kind):
    def result(hidden):
        indices = np.full((20, 28), hidden, np.uint8)
        indices[5:15, 8:20] = 120
        image, options = Image.fromarray(indices), {"transparency": hidden}
        if kind == "palette":
            image = image.convert("P")
        elif kind == "colour key":
            image, options = image.convert("RGB"), {"transparency": (hidden,) * 3}
        else:
            image, options = image.convert(kind), {}
            image.putalpha(Image.fromarray(indices == 120).convert("L"))
        image.save(tmp_path / f"{hidden}.png", **options)
        return load(convert(tmp_path / f"{hidden}.png"), "RGBA")

    pixels = result(0)
    np.testing.assert_array_equal(pixels, result(255))
    alpha = pixels[..., 3]
    assert (pixels[alpha > 0, :3] == 120).all()
    assert alpha[0, 0] == 0 and alpha[20, 28] == 255 and len(np.unique(alpha)) > 3


@pytest.mark.parametrize("channels", [2, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_alpha_into_jpeg_is_flattened_on_white_and_said(tmp_path, upscale, channels, dtype):
    pixels = np.full((32, 32, channels), np.iinfo(dtype).max // 4, dtype)
    pixels[:16, :, -1], pixels[16:, :, -1] = 0, np.iinfo(dtype).max
    photometric = "rgb" if channels == 4 else "minisblack"
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric=photometric, extrasamples=[2])
    result = upscale(tmp_path / "a.tif", "-o", tmp_path / "b.jpg")
    assert "flattened on white" in result.stderr
    assert ("only 8 bits" in result.stderr) == (dtype == np.uint16)
    assert load(tmp_path / "b.jpg", "L")[[8, 50], 30].tolist() == pytest.approx([255, 63], abs=1)


@pytest.mark.parametrize(("mode", "twin"), [("L", "L"), ("1", "L"), ("P", "RGB")])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_grey_stays_grey_and_palettes_are_rgb(tmp_path, convert, mode, twin, suffix):
    source = tmp_path / f"a{suffix}"
    Image.fromarray(scene()).convert(mode).save(source)
    np.testing.assert_array_equal(load(convert(source, suffix)), enlarged(load(source, twin)))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_16_bits_stay(tmp_path, convert, channels, suffix):
    pixels = scene(channels=channels, dtype=np.uint16)
    kind = "grey16" if channels < 3 else "rgb16"
    pyvips.Image.new_from_array(pixels, interpretation=kind).write_to_file(tmp_path / f"a{suffix}")
    result = load_deep(convert(tmp_path / f"a{suffix}", suffix))
    np.testing.assert_array_equal(result, enlarged(pixels))
    assert (result % 257).any()


@pytest.mark.parametrize("suffix", [".jpg", ".webp", ".gif", ".avif"])
def test_16_bits_into_fewer(tmp_path, convert, suffix):
    tifffile.imwrite(tmp_path / "a.tif", scene(dtype=np.uint16))
    assert distance(load(convert(tmp_path / "a.tif", suffix), "RGB"), enlarged(scene())) < 4


@pytest.mark.parametrize("embedded", [True, False])
@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_cmyk_goes_through_a_profile(tmp_path, convert, embedded, suffix):
    profile, source = builtin_profile("cmyk"), tmp_path / f"a{suffix}"
    if embedded:  # unlike the standard profile: its cyan curve is stuck at a half
        table = int.from_bytes(profile[profile.index(b"A2B0") + 4 :][:4], "big")
        length = 2 * int.from_bytes(profile[table + 48 : table + 50], "big")
        profile = profile[: table + 52] + b"\x80" * length + profile[table + 52 + length :]
    inks = Image.new("CMYK", (24, 24), (0, 230, 210, 10))
    inks.save(source, **({"icc_profile": profile} if embedded else {}))
    expected = ImageCms.profileToProfile(
        inks, BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
    )
    with Image.open(convert(source, ".jpg")) as result:
        assert result.getpixel((24, 24)) == pytest.approx(expected.getpixel((0, 0)), abs=9)
        assert result.info["icc_profile"][16:20] == b"RGB "


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".avif"])
def test_rotated_exactly_once(tmp_path, convert, orientation, suffix):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    source = save(tmp_path / f"a{suffix}", exif=exif)
    with Image.open(source) as before, Image.open(convert(source, suffix)) as after:
        assert after.getexif().get(ORIENTATION, 1) == 1
        assert distance(np.asarray(after), enlarged(ImageOps.exif_transpose(before))) < 3


@pytest.fixture
def photo(tmp_path):
    exif = Image.Exif()
    exif[MAKE], exif[ORIENTATION] = "Acme", 6
    exif.get_ifd(EXIF_IFD)[TAKEN] = "2020:01:02 03:04:05"
    return save(tmp_path / "a.jpg", exif=exif, xmp=XMP, icc_profile=builtin_profile("p3"))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".avif", ".tif"])
def test_metadata_and_file_time_are_kept(photo, convert, suffix):
    os.utime(photo, ns=(10**18, 10**18 + 5000))
    target = convert(photo, suffix)
    assert target.stat().st_mtime_ns == photo.stat().st_mtime_ns
    with Image.open(target) as image:
        assert image.info["icc_profile"] == builtin_profile("p3")
        if suffix != ".tif":
            assert image.getexif()[MAKE] == "Acme"
            assert image.getexif().get_ifd(EXIF_IFD)[TAKEN] == "2020:01:02 03:04:05"
    xmp = pyvips.Image.new_from_buffer(target.read_bytes(), "").get("xmp-data")
    assert xmp == XMP.replace(b'"6"', b'"1"')


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".avif", ".tif"])
def test_strip_keeps_only_the_profile(photo, convert, suffix):
    target = convert(photo, suffix, "--strip")
    image = pyvips.Image.new_from_buffer(target.read_bytes(), "")
    assert {"exif-data", "xmp-data"}.isdisjoint(image.get_fields())
    assert image.get("icc-profile-data") == builtin_profile("p3")
    assert (image.width, image.height) == (40, 56)


def test_a_disk_that_refuses_file_times_still_gets_the_result(photo, convert, monkeypatch):
    monkeypatch.setattr(os, "utime", refuse := Mock(side_effect=PermissionError))
    assert convert(photo).is_file() and refuse.called


def test_png_keeps_its_gamma(tmp_path, convert):
    tags = PngImagePlugin.PngInfo()
    tags.add(b"gAMA", struct.pack(">I", 100_000))
    with Image.open(convert(save(tmp_path / "a.png", pnginfo=tags))) as image:
        assert image.info["gamma"] == 1
        np.testing.assert_array_equal(image, enlarged(scene()))


def test_png_comments_keep_their_script_unless_stripped(tmp_path, convert):
    texts = {"Title": "Café", "Author": "山田", "Comment": "Привет" * 40, "Late": "after"}
    tags = PngImagePlugin.PngInfo()
    for key in "Title", "Author", "Comment":
        tags.add_text(key, texts[key], zip=key == "Comment")
    content = save(source := tmp_path / "a.png", pnginfo=tags).read_bytes()
    PngImagePlugin.putchunk(late := BytesIO(), b"tEXt", b"Late\0after")
    broken = late.getvalue().replace(b"Late", b"Lost")
    source.write_bytes(content[:-12] + broken + late.getvalue() + content[-12:])
    with Image.open(convert(source)) as image:
        assert image.text == texts
    with Image.open(convert(source, ".stripped.png", "--strip")) as image:
        assert image.text == {}


each_lossless_choice = pytest.mark.parametrize(
    ("was_lossless", "options", "is_lossless"),
    [
        (True, (), True),
        (False, (), False),
        (True, ("--quality", 90), False),
        (False, ("--quality", 100), True),
    ],
)


@pytest.mark.parametrize("frames", [1, 3])
@each_lossless_choice
def test_lossless_webp_stays_so(tmp_path, convert, frames, was_lossless, options, is_lossless):
    source = tmp_path / "a.webp"
    animation(source, list(NOISE[:frames]), lossless=was_lossless, xmp=b"odd")
    result = load(convert(source, ".webp", *options), "RGB")
    assert np.array_equal(result, enlarged(load(source, "RGB"))) == is_lossless


@pytest.mark.parametrize("profile", [{}, {"profile": "p3"}])
@each_lossless_choice
def test_lossless_avif_stays_so(tmp_path, convert, profile, was_lossless, options, is_lossless):
    source = tmp_path / "a.avif"
    pyvips.Image.new_from_array(NOISE[0]).write_to_file(source, lossless=was_lossless, **profile)
    result = load_deep(convert(source, ".avif", *options))
    assert np.array_equal(result, enlarged(load_deep(source))) == is_lossless


def test_memory_for_avif_counts_alpha_and_depth(tmp_path, upscale, monkeypatch):
    monkeypatch.setattr("fastsr.media.jobs.free_memory", lambda: 0)
    source = tmp_path / "a.png"
    pyvips.Image.black(2000, 2000, bands=4).cast("ushort").copy(interpretation="rgb16").pngsave(
        source
    )
    refused = upscale(source, "-o", tmp_path / "b.avif", "--quality", 100, status=1)
    # The encoder was seen to take 93 bytes for each of such pixels.
    assert float(re.search(r"needs ([\d.]+) GB", refused.output)[1]) > 93 * 4000**2 / 1e9


def test_hdr_avif_is_not_passed_off_as_srgb(tmp_path, refusal):
    source = save(tmp_path / "a.avif")
    source.write_bytes(source.read_bytes().replace(b"nclx\0\1\0\x0d", b"nclx\0\x09\0\x10"))
    assert "HDR" in refusal(source)


def test_gif_cannot_hold_a_profile_so_gets_srgb(tmp_path, convert):
    flat = np.full((20, 20, 3), (200, 100, 60), np.uint8)
    source = save(tmp_path / "a.png", flat, icc_profile=builtin_profile("p3"))
    assert load(convert(source, ".gif"), "RGB")[20, 20].tolist() == pytest.approx(
        [215, 93, 47], abs=2
    )


@pytest.mark.parametrize(
    ("before", "after"), [(".gif", ".gif"), (".webp", ".webp"), (".gif", ".webp"), (".tif", ".tif")]
)
def test_every_frame_with_its_timing(tmp_path, convert, before, after):
    source = animation(tmp_path / f"a{before}", duration=[50, 120, 300], loop=3)
    pairs = zip(frames_of(source), frames_of(convert(source, after)), strict=True)
    for (pixels, duration, loop), (result, result_duration, result_loop) in pairs:
        assert distance(result, enlarged(pixels)) < 6
        assert result_duration == duration
        assert result_loop == loop or before != after  # GIF counts repeats, WebP plays


def test_frames_are_resampled_one_by_one(tmp_path, convert):
    greys = [np.full((9, 10, 3), level, np.uint8) for level in (0, 255, 60)]
    frames = frames_of(convert(animation(tmp_path / "a.tif", greys), ".tif", "--scale", 1.5))
    assert [pixels.shape for pixels, *_ in frames] == [(14, 15, 3)] * 3
    assert (frames[0][0] == 0).all()


def test_what_would_be_cut_to_one_frame_is_refused(tmp_path, refusal):
    assert "animated PNG" in refusal(animation(tmp_path / "a.png"), ".gif")
    assert "animated AVIF" in refusal(animation(tmp_path / "a.avif"), ".gif")
    assert "3 frames" in refusal(animation(tmp_path / "a.gif"), ".png")
    pages = animation(tmp_path / "a.tif", [scene(), scene(9, 9)])
    assert "pages differ in size" in refusal(pages, ".tif")


@pytest.mark.parametrize("size", [(1, 1), (14, 14), (1, 500), (500, 1)])
@pytest.mark.parametrize("channels", [1, 4])
def test_tiny_pictures(tmp_path, size, channels):
    assert run("upscale", save(tmp_path / "a.png", scene(*size, channels))).exit_code == 0
    assert load(tmp_path / "a_x4.png").shape[:2] == (4 * size[0], 4 * size[1])


@pytest.mark.parametrize(
    ("option", "value", "name", "shape"),
    [
        ("--scale", 1.5, "a_x1.5.png", (30, 42)),
        ("--scale", 3, "a_x3.png", (60, 84)),
        ("--scale", 0.5, "a_x0.5.png", (10, 14)),
        ("--width", 45, "a_w45.png", (32, 45)),
        ("--height", 101, "a_h101.png", (101, 141)),
    ],
)
def test_any_size_without_a_shift(tmp_path, upscale, option, value, name, shape):
    upscale(save(tmp_path / "a.png"), option, value)
    expected = Image.fromarray(enlarged(scene())).resize(shape[::-1], Image.Resampling.LANCZOS)
    assert distance(load(tmp_path / name), np.asarray(expected)) < 0.7


@pytest.mark.parametrize(
    ("options", "model"),
    [([], "real-x4"), (["--scale", 2], "real-x2"), (["--width", 50], "real-x2")],
)
def test_default_model_suits_the_scale(tmp_path, options, model):
    source = save(tmp_path / "a.png")
    run("upscale", source, "-o", tmp_path / "default.png", *options)
    run("upscale", source, "-o", tmp_path / "named.png", "-m", model, *options)
    np.testing.assert_array_equal(load(tmp_path / "default.png"), load(tmp_path / "named.png"))


def hard_pattern(kind):
    if kind == "dither":
        return Image.fromarray(scene(64, 64, 1)).convert("1")
    if kind == "text":
        image = Image.new("1", (64, 64), 1)
        ImageDraw.Draw(image).text((2, 2), "File  Edit\nSave as...\n1,024 kB\nQuit")
        return image
    squares = (np.indices((64, 64)) // 2).sum(0) % 2 == 0
    return Image.fromarray(squares if kind == "checkerboard" else NOISE[0])


@pytest.mark.parametrize("kind", ["dither", "text", "checkerboard", "noise"])
@pytest.mark.parametrize("scale", [2, 4])
def test_default_models_are_faithful_to_hard_patterns(tmp_path, kind, scale):
    hard_pattern(kind).save(tmp_path / "a.png")
    run("upscale", tmp_path / "a.png", "-o", tmp_path / "b.png", "--scale", scale)
    source = load(tmp_path / "a.png", "RGB")
    ours, bicubic = (
        np.square(resampling.shrink(result, scale) - source.astype(float)).mean()
        for result in (load(tmp_path / "b.png", "RGB"), resampling.enlarge(source, scale))
    )
    assert ours <= 2 * bicubic


@pytest.mark.parametrize(
    "name",
    ["A.PNG", "not a.jpg", "bare", "写真 é.png", "1%d.png", "a[0].png", "a.png[n=2]", "\udce9.png"],
)
def test_names_are_never_interpreted(tmp_path, upscale, name):
    upscale(save(tmp_path / name, format="PNG"), "-o", tmp_path / "out")
    np.testing.assert_array_equal(load(tmp_path / "out" / name), enlarged(scene()))


def test_a_changed_file_is_read_again(tmp_path, convert):
    convert(save(tmp_path / "a.png"))
    target = convert(save(tmp_path / "a.png", scene(seed=1)), ".png", "--overwrite")
    np.testing.assert_array_equal(load(target), enlarged(scene(seed=1)))


@pytest.mark.parametrize("share", [0.01, 0.4, 0.7, 0.97])
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.avif", "n.gif", "n.webp", "n.tif"])
def test_truncated(tmp_path, refusal, name, share):
    source = tmp_path / name
    animation(source, list(NOISE)) if name[0] == "n" else save(source, NOISE[0])
    content = source.read_bytes()
    source.write_bytes(content[: int(len(content) * share)])
    assert "truncated" in refusal(source, ".tif")


@pytest.mark.parametrize("ending", [bytes(900), b"\xff\xd9"], ids=["zeroed", "closed early"])
def test_no_grey_filled_jpeg(tmp_path, refusal, ending):
    source = save(tmp_path / "a.jpg", NOISE[0])
    source.write_bytes(source.read_bytes()[:-900] + ending)
    assert "truncated" in refusal(source)


@pytest.mark.parametrize(("mode", "height"), [("RGB", 64), ("L", 60), ("CMYK", 5)])
def test_damage_in_the_last_rows_of_a_jpeg(tmp_path, convert, refusal, mode, height):
    Image.fromarray(NOISE[0, :height]).convert(mode).save(
        source := tmp_path / "a.jpg", subsampling=0
    )
    whole = source.read_bytes()
    source.write_bytes(whole[:-60] + whole[-2:])
    assert "damaged" in refusal(source)
    source.write_bytes(whole[:-2] + bytes(60) + whole[-2:])  # padding, as webcams leave it
    assert convert(source).is_file()


def test_harmless_faults_of_cameras_change_nothing(tmp_path, convert):
    clean = save(tmp_path / "clean.jpg")
    head, marker, scan = clean.read_bytes().partition(b"\xff\xda")
    head = head.replace(b"JFIF\0\1", b"JFIF\0\2")
    blank_range = scan[:9] + bytes(3) + scan[12:]
    (tmp_path / "odd.jpg").write_bytes(head + b"pad" + marker + blank_range + b"a video follows")
    np.testing.assert_array_equal(load(convert(tmp_path / "odd.jpg")), load(convert(clean)))


@pytest.mark.parametrize("options", [{"progressive": True}, {"restart_marker_blocks": 1}])
def test_other_jpeg_layouts(tmp_path, convert, options):
    source = save(tmp_path / "a.jpg", **options)
    assert distance(load(convert(source)), enlarged(load(source))) < 0.5


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jpg", b"", "empty"),
        ("a.jpg", b"1 2\n3 4\n", "not a picture"),
        ("a.png", b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>', "not a pic"),
        ("a.jpg", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC is not supported"),
        ("a.bmp", b"BM\x46\0\0\0\0\0\0\0\x36\0\0\0", "BMP is not supported"),
        ("a.jxl", b"\xff\x0a\xfa\x7f", "JPEG XL is not supported"),
        ("a.cr3", b"\0\0\0\x18ftypcrx \0\0\0\x01", "RAW is not supported"),
    ],
)
def test_other_files_are_named_for_what_they_are(tmp_path, refusal, name, content, cause):
    (tmp_path / name).write_bytes(content)
    assert cause in refusal(tmp_path / name)


def test_thumbnail_of_a_raw_file_is_not_taken_for_the_picture(tmp_path, refusal):
    assert "RAW" in refusal(save(tmp_path / "a.NEF", format="TIFF"))


def test_float_samples_are_refused(tmp_path, refusal):
    tifffile.imwrite(tmp_path / "a.tif", scene(dtype=np.float32), photometric="rgb")
    assert "up to 16 bits" in refusal(tmp_path / "a.tif")


def test_large_tiff_in_one_strip(tmp_path):
    level_0 = {"compression": "zlib", "compressionargs": {"level": 0}}
    pixels = np.full((3000, 3000, 3), 7, np.uint16)
    tifffile.imwrite(source := tmp_path / "a.tif", pixels, rowsperstrip=3000, **level_0)
    assert (read_picture(source, read_header(source)).frames == 7).all()


def test_missing_file(tmp_path, refusal):
    assert "no such file" in refusal(tmp_path / "a.png")


def png_claiming(path, width, height):
    """Only the header says so: decoding would report damage instead of the limit."""
    content = save(path).read_bytes()
    chunk = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    path.write_bytes(content[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + content[33:])
    return path


def test_limits_are_refused_from_the_header(tmp_path, refusal):
    assert "limit is 250" in refusal(png_claiming(tmp_path / "a.png", 20_000, 12_501))
    assert "16,383" in refusal(png_claiming(tmp_path / "b.png", 8192, 8), ".webp")
    assert "65,500" in refusal(png_claiming(tmp_path / "c.png", 8, 32_751), ".jpg")
    assert "GB that are free" in refusal(
        png_claiming(tmp_path / "d.png", 9000, 9000), ".png", "--scale", 1000
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ["--scale", 2, "--width", 9],
        ["--scale", 0],
        ["--scale", "nan"],
        ["--quality", 0],
        ["--device", "gpu"],
        ["--threads", 10**11],
        ["-o", "-"],
        ["-o", "b.bmp"],
        ["-o", "b.png", "--format", "jpg"],
        ["a.png", "-o", "b.png"],
    ],
)
def test_wrong_usage(tmp_path, monkeypatch, upscale, arguments):
    monkeypatch.chdir(tmp_path)
    upscale(save(tmp_path / "a.png"), *arguments, status=2)
    assert names_in(tmp_path) == ["a.png"]
