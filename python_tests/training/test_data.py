import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import fastsr
from fastsr.evaluation.metrics import psnr
from fastsr.runtime.resampling import shrink
from fastsr.training.batches import Batches
from fastsr.training.degradations import realistic
from fastsr.training.feed import feed
from fastsr.training.layout import Files, split
from fastsr.training.pictures import Picture, load_pictures
from fastsr.training.processes import Processes
from python_tests.training.small import small

ALONE = Processes(torch.device("cpu"))


def save(pixels, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def as_pixels(batch):
    return (255 * batch).round().byte().permute(0, 2, 3, 1).numpy()


@given(st.integers(1, 4), st.integers(0, 7), st.integers(0, 9), st.booleans())
def test_inputs_are_their_targets_reduced(photo, scale, step, spare, ready_made):
    recipe = small("reprfn-x4", patterns=0, drawings=0.2, recoloured=0.5, contrasted=0.5)
    recipe = replace(recipe, tilted=0.5).at_scale(scale)
    target = photo[100 : 100 + 20 * scale + spare, 150 : 150 + 25 * scale + spare]
    picture = Picture(target, shrink(target, scale) if ready_made else None)
    inputs, targets = Batches(recipe, [picture], "rgb", ALONE)[step]
    assert targets.shape == (2, 3, *[scale * (20 if step >= 7 else 16)] * 2)
    for given_input, patch in zip(as_pixels(inputs), as_pixels(targets), strict=True):
        # The reduction clips between its two passes, and the pair may since have been turned.
        reductions = shrink(patch, scale), shrink(patch.swapaxes(0, 1), scale).swapaxes(0, 1)
        assert max(psnr(given_input[2:-2, 2:-2], each[2:-2, 2:-2]) for each in reductions) > 55


@given(st.integers(0, 1000))
def test_a_harsh_patterns_target_reduces_to_it_as_well_as_bicubics(photo, seed):
    recipe = small("reprfn-x2", patterns=1, seed=seed)
    inputs, targets = Batches(recipe, [Picture(photo)], "rgb", ALONE)[0]
    plain = torch.nn.functional.interpolate(inputs, scale_factor=2, mode="bilinear")
    for pattern, target, blurred in zip(*map(as_pixels, (inputs, targets, plain)), strict=True):
        assert psnr(shrink(target, 2), pattern) >= psnr(shrink(blurred, 2), pattern)


def ramp(width):
    """A picture whose level is its column."""
    return Picture(np.broadcast_to(np.arange(width, dtype=np.uint8)[:, None], (width, width, 3)))


def ramp_patches(recipe, width):
    """Rows of targets, left to right."""
    batches = Batches(replace(recipe, flips="mirror", batch=16), [ramp(width)], "rgb", ALONE)
    return np.sort([as_pixels(batches[step][1])[:, 0, :, 0] for step in range(6)]).reshape(96, -1)


@pytest.mark.parametrize(("width", "starts"), [(80, {6, 7, 8, 9, 10}), (66, {0, 1, 2})])
def test_centred_patches_stray_by_the_jitter_and_stay_inside(width, starts):
    assert set(ramp_patches(small("prcn-x4", jitter=2), width)[:, 0]) == starts


@pytest.mark.parametrize(
    ("change", "steepest"),
    [({}, 1), ({"zoomed": 1, "largest_zoom": 3}, 3), ({"contrasted": 1}, 1.7)],
)
def test_zoom_and_contrast_steepen_a_ramp_up_to_their_limits(change, steepest):
    slopes = np.ptp(ramp_patches(small("paper-reprfn-x4", **change), 250), axis=1) / 63
    assert slopes.min() == pytest.approx(1, abs=0.1)
    assert slopes.max() == pytest.approx(steepest, abs=0.1)


@pytest.mark.parametrize(("width", "widest_tilt"), [(250, 45), (70, 6)])
def test_tilted_patches_lie_inside_their_picture_at_any_angle_that_fits(width, widest_tilt):
    recipe = small("paper-reprfn-x4", tilted=1, batch=100)
    _, targets = Batches(recipe, [ramp(width)], "rgb", ALONE)[0]
    patches = as_pixels(targets)[..., 0].reshape(100, -1)
    plane = np.column_stack([*np.indices((64, 64)).reshape(2, -1), np.ones(64 * 64)])
    down, across, _ = fit = np.linalg.lstsq(plane, patches.T, rcond=None)[0]
    assert np.abs(plane @ fit - patches.T).max() < 1.5
    assert np.hypot(down, across) == pytest.approx(1, abs=0.02)
    tilts = 45 - np.abs(np.degrees(np.arctan2(down, across)) % 90 - 45)
    assert tilts.max() == pytest.approx(widest_tilt, abs=2)


@pytest.mark.parametrize(("flips", "views"), [("all", 8), ("mirror", 2)])
def test_a_batch_comes_back_in_each_of_its_views_wherever_the_run_starts(photo, flips, views):
    recipe = small("tiny-x2", flips=flips, views=views, steps=16 * views + 3)
    batches = Batches(recipe, [Picture(photo)], "rgb", ALONE)

    def steps_from(start):
        with feed(batches, start, torch.device("cpu"), 0) as steps:
            return [[part.numpy().tobytes() for part in step] for step in steps]

    steps = steps_from(0)
    assert len(steps) == recipe.steps and steps_from(21) == steps[21:]
    expected = {
        tuple(part.flip(mirror).rot90(turns, (2, 3)).numpy().tobytes() for part in batches[5])
        for mirror in ([], [3])
        for turns in range(views // 2)
    }
    assert set(map(tuple, steps[5::16])) == expected


def test_an_epoch_visits_every_picture_once():
    pictures = [Picture(np.full((64, 64, 3), level, np.uint8)) for level in range(6)]
    batches = Batches(small("paper-reprfn-x4"), pictures, "rgb", ALONE)
    levels = np.concatenate([as_pixels(batches[step][1])[:, 0, 0, 0] for step in range(6)])
    first, second = levels.reshape(2, 6).tolist()
    assert sorted(first) == sorted(second) == list(range(6)) and first != second


def test_the_realistic_mix_runs_from_clean_to_rough(photo):
    target, rng = photo[60:188, 160:288], np.random.default_rng(0)
    scores = np.array([psnr(realistic(target, 2, rng), shrink(target, 2)) for _ in range(100)])
    assert 10 < np.isinf(scores).sum() < 35
    assert 22 < scores.min() < 30


def test_the_div2k_layout(photo, tmp_path):
    tile, files = photo[:64, :64], {}
    for part, name in ("train", "0001"), ("valid", "0801"):
        files[part] = Files(
            save(tile, tmp_path / f"DIV2K_{part}_HR/{name}.png"),
            save(shrink(tile, 4), tmp_path / f"DIV2K_{part}_LR_bicubic/X4/{name}x4.png"),
        )
    recipe = small("paper-reprfn-x4")
    assert split([tmp_path], None, recipe) == ([files["train"]], [files["valid"]])
    assert split([tmp_path], None, small("reprfn-x4"))[0] == [Files(files["train"].target)]
    assert split([tmp_path / "DIV2K_train_HR"], None, recipe)[0] == [files["train"]]
    for other in recipe.at_scale(2), replace(recipe, degradation="realistic"):
        assert split([tmp_path], None, other)[0] == [Files(files["train"].target)]


def test_pairs_at_any_depth_keep_their_roles(photo, tmp_path):
    training, held_out = (
        [Files(*(save(photo[:8, :8], tmp_path / part / kind / "a.png") for kind in ("HR", "LR")))]
        for part in ("train", "val")
    )
    assert split([tmp_path], None, small("tiny-x2")) == (training, held_out)
    assert split([tmp_path], tmp_path / "val", small("tiny-x2")) == (training, held_out)
    save(photo[:8, :8], tmp_path / "loose.png")
    with pytest.raises(ValueError, match=r"outside them: .*loose\.png"):
        split([tmp_path], None, small("tiny-x2"))


@pytest.mark.parametrize("inputs", ["LR_x4", "lr/x4", "LR_bicubic/x4"])
def test_other_names_for_the_inputs(photo, tmp_path, inputs):
    pair = Files(*(save(photo[:8, :8], tmp_path / kind / "a.png") for kind in ("HR", inputs)))
    assert split([tmp_path], None, small("paper-reprfn-x4"))[0] == [pair]


def test_inputs_are_not_taken_for_targets(photo, tmp_path):
    for folder in "a/GT", "a/LR", "b/HR", "b/LR", "c/export_LR":
        save(photo[:8, :8], tmp_path / folder / "a.png")
    for data in ["a"], ["b/HR", "b/LR"]:
        with pytest.raises(ValueError, match="LR is named as if it held inputs"):
            split([tmp_path / folder for folder in data], None, small("tiny-x2"))
    assert len(split([tmp_path / "c/export_LR"], None, small("tiny-x2"))[0]) == 1


def test_a_picture_that_is_listed_twice_is_held_out_both_times(photo, tmp_path):
    for index in range(50):
        save(photo[:8, :8], tmp_path / f"album/{index:02}.png")
    training, held_out = split([tmp_path, tmp_path / "album"], None, small("tiny-x2"))
    assert held_out and not set(training) & set(held_out)


def test_a_validation_folder_inside_the_data_is_not_trained_on(photo, tmp_path):
    kept, unseen = (save(photo[:8, :8], tmp_path / name) for name in ("a.png", "check/b.png"))
    parts = split([tmp_path], tmp_path / "check", small("tiny-x2"))
    assert parts == ([Files(kept)], [Files(unseen)])


def test_ready_made_inputs_are_what_the_network_learns_from(photo, tmp_path):
    tile, data = photo[100:132, 200:232], tmp_path / "data"
    save(tile, data / "HR/a.png")
    save(shrink(tile, 2) // 2, data / "LR/a.png")
    recipe = small("tiny-x2", steps=60, learning_rate=0.01, patterns=0)
    model = fastsr.train(recipe, data, tmp_path / "run")
    dim = torch.from_numpy(shrink(tile, 2) // 2).permute(2, 0, 1)[None] / 255
    assert model(dim).mean().item() == pytest.approx(tile.mean() / 255, rel=0.1)


def test_validation_is_held_out_and_strays_are_ignored(photo, tmp_path):
    paths = [save(photo[:8, :8], tmp_path / f"album/{index:02}.png") for index in range(80)]
    save(photo[:8, :8], tmp_path / ".thumbnails/0.png")
    (tmp_path / "notes.txt").write_text("not a picture")
    training, held_out = split([tmp_path], None, small("tiny-x2"))
    assert len(held_out) == 2
    assert sorted(files.target for files in training + held_out) == paths


def test_pictures_are_mapped_rather_than_held(photos, tmp_path):
    pictures, _ = load_pictures([Files(photos / "1.png")], small("tiny-x2"), tmp_path, ALONE)
    owner = pictures[0].target
    np.testing.assert_array_equal(owner, Image.open(photos / "1.png"))
    while not isinstance(owner, np.memmap):
        owner = owner.base
        assert owner is not None


def test_every_bad_picture_is_named_before_the_first_step(photo, photos, tmp_path):
    data, run = shutil.copytree(photos, tmp_path / "data"), tmp_path / "run"
    (data / "cut.png").write_bytes((data / "0.png").read_bytes()[:2000])
    save(photo[:20, :90], data / "thin.png")
    with pytest.raises(ValueError, match=r"cut\.png.*thin\.png is 90×20"):
        fastsr.train(small("tiny-x2"), data, run)
    fastsr.train(small("tiny-x2", steps=1), photos, run)  # the failure left no run behind


def test_pairs_must_match(photo, tmp_path):
    data = tmp_path / "data"
    save(photo[:32, :32], data / "HR/a.png")
    save(photo[:16, :16], data / "LR/b.png")
    with pytest.raises(ValueError, match=r"one input for a\.png"):
        fastsr.train(small("tiny-x2"), data, tmp_path / "run")
    save(photo[:8, :8], data / "LR/a.png")
    with pytest.raises(ValueError, match=r"a\.png is 8×8"):
        fastsr.train(small("tiny-x2"), data, tmp_path / "run")
