import json
import multiprocessing
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from statistics import fmean
from unittest import mock

import pytest
import torch
from filelock import FileLock
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import fastsr
from fastsr.training import pictures
from fastsr.training.api import resume
from fastsr.training.batches import Batches
from fastsr.training.monitor import Monitor
from fastsr.training.recipes import RECIPES
from fastsr.training.run import read_checkpoint
from python_tests import command
from python_tests.training.small import small, weights


def board(run):
    return EventAccumulator(str(run / "tensorboard")).Reload()


def curve(run, tag):
    return [event.value for event in board(run).Scalars(tag)]


def fastsr_train(*arguments):
    return command.run("train", *arguments)


@pytest.fixture
def signal_at(monkeypatch):
    def arrange(number, at):
        stepped = Monitor.stepped

        def signalling(self, step, *figures):
            stepped(self, step, *figures)
            if step == at:
                signal.raise_signal(number)

        monkeypatch.setattr(Monitor, "stepped", signalling)

    return arrange


@pytest.fixture(scope="module")
def finished(photos, tmp_path_factory):
    run = tmp_path_factory.mktemp("finished")
    return run, fastsr.train(small("reprfn-x4", steps=70, learning_rate=5e-3), photos, run)


def test_a_finished_run_is_a_model_that_has_learnt(finished):
    run, model = finished
    assert not model.training and model.config["plain"]
    assert torch.equal(weights(fastsr.load(run)), weights(model))
    first, last = curve(run, "validation_psnr")
    assert last > first + 0.3
    assert board(run).Tags()["images"] == ["result_and_target/0"]
    assert not list(run.glob(".pixels*"))


@pytest.mark.parametrize("name", [name for name in RECIPES if name.startswith("paper")])
def test_the_papers_recipes_lower_their_loss_over_200_steps(name, photos, tmp_path):
    fastsr.train(small(name), photos, tmp_path, steps=200)
    losses = curve(tmp_path, "loss")
    assert len(losses) == 20
    assert fmean(losses[-5:]) < 0.8 * fmean(losses[:5])


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_trains_its_network(name, photos, tmp_path):
    model = fastsr.train(small(name, steps=2), photos, tmp_path)
    assert (type(model).__name__, model.scale) == (RECIPES[name].architecture, RECIPES[name].scale)
    assert {int(entry["step"]) for entry in optimiser_clocks(read_checkpoint(tmp_path))} == {2}


def optimiser_clocks(checkpoint):
    groups, states = checkpoint["optimiser"]["param_groups"], checkpoint["optimiser"]["state"]
    return groups if "step" in groups[0] else states.values()


@pytest.mark.parametrize(
    ("recipe", "number", "workers"),
    [
        (small("real-x2", drawings=0.2, patterns=0.2), signal.SIGTERM, 0),
        (small("paper-reprfn-x4", precision="bfloat16"), signal.SIGINT, 0),
        (small("paper-prcn", repeats=1, halve_after=1), signal.SIGTERM, 1),
        (small("gpu-tiny-x2", steps=70), signal.SIGTERM, 0),
    ],
    ids=["soap", "bfloat16", "dropout and a loader process", "views"],
)
def test_a_resumed_run_ends_as_an_unbroken_one(
    recipe, number, workers, photos, tmp_path, signal_at
):
    unbroken = fastsr.train(recipe, photos, tmp_path / "unbroken")
    handler = signal.getsignal(number)
    signal_at(number, 5)
    with pytest.raises(KeyboardInterrupt, match="step 5"):
        fastsr.train(recipe, photos, tmp_path / "run", workers=workers)
    assert signal.getsignal(number) == handler
    assert read_checkpoint(tmp_path / "run")["step"] == 5
    assert fastsr_train("--resume", tmp_path / "run").exit_code == 0
    assert torch.equal(weights(fastsr.load(tmp_path / "run")), weights(unbroken))


def test_a_kill_between_any_two_writes_leaves_a_run_or_an_unused_folder(photos, tmp_path):
    recipe, run = small("paper-prcn", steps=2), tmp_path / "run"
    left_by_kills, rename = [], Path.replace

    def copy_then_rename(path, target):
        left_by_kills.append(shutil.copytree(run, tmp_path / str(len(left_by_kills))))
        return rename(path, target)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "replace", copy_then_rename)
        unbroken = fastsr.train(recipe, photos, run)
    assert {(folder / "run.json").exists() for folder in left_by_kills} == {False, True}
    for folder in left_by_kills:
        begun = (folder / "run.json").exists()
        model = resume(folder) if begun else fastsr.train(recipe, photos, folder)
        assert torch.equal(weights(model), weights(unbroken))
        assert [path.name for path in folder.glob("*.pt")] == ["checkpoint.pt"]


def test_the_command_ends_without_a_librarys_complaints(photos, tmp_path):
    options = ["--recipe", "paper-prcn", "--data", photos, "--out", tmp_path]
    options += ["--steps", 1, "--batch", 1, "--patch", 32, "--device", "cpu"]
    words = [sys.executable, "-m", "fastsr", "train", *map(str, options)]
    assert subprocess.run(words, check=True, capture_output=True, text=True).stderr == ""


def test_two_processes_match_one(photos, tmp_path):
    start = fastsr.train(small("paper-reprfn-x4", steps=1), photos, tmp_path / "start")
    options = ["--recipe", "paper-reprfn-x4", "--data", photos, "--init", tmp_path / "start"]
    options += ["--steps", 8, "--batch", 4, "--patch", 64, "--device", "cpu"]
    assert fastsr_train(*options, "--out", tmp_path / "one").exit_code == 0
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    words = [*torchrun, "--nproc-per-node", 2, "-m", "fastsr", "train", *options]
    subprocess.run([sys.executable, *map(str, words), "--out", tmp_path / "two"], check=True)
    one, two = (weights(fastsr.load(tmp_path / name)) for name in ("one", "two"))
    assert (two - one).norm() < 1e-3 * (one - weights(start)).norm()


def test_fine_tuning_starts_at_the_checkpoints_score(finished, photos, tmp_path):
    checkpoint = finished[0] / "checkpoint.pt"
    fastsr.train(small("paper-reprfn-x4", steps=1), photos, tmp_path, init=checkpoint)
    assert curve(tmp_path, "validation_psnr")[0] == pytest.approx(
        curve(finished[0], "validation_psnr")[-1], abs=1e-4
    )


def test_another_scale_starts_from_what_was_learnt(finished, photos, tmp_path):
    fastsr.train(small("reprfn-x2", steps=1), photos, tmp_path / "new")
    moved = fastsr.train(small("reprfn-x2", steps=1), photos, tmp_path / "moved", init=finished[0])
    assert moved.scale == 2
    new, tuned = (curve(tmp_path / name, "validation_psnr")[0] for name in ("new", "moved"))
    assert tuned > new + 0.3


def test_the_saved_weights_are_the_moving_average(finished):
    checkpoint = read_checkpoint(finished[0])
    saved = finished[1].lr_conv.weight
    assert torch.equal(saved, checkpoint["params_ema"]["lr_conv.weight"])
    assert not torch.equal(saved, checkpoint["model"]["lr_conv.weight"])


def test_the_result_is_levelled_on_flat_colours(photos, tmp_path):
    tinted = fastsr.load("tiny-x2")
    tinted.body[-1].bias.data += 0.4 / 255
    tinted.save_pretrained(tmp_path / "tinted")
    recipe = small("tiny-x2", steps=1, patch=64)
    levelled = fastsr.train(recipe, photos, tmp_path / "run", init=tmp_path / "tinted")
    trained = fastsr.load(tmp_path / "run/checkpoint.pt")
    flat = torch.eye(3)[..., None, None].expand(3, 3, 20, 20)
    before, after = ((model(flat) - flat[..., :1, :1]).abs().max() for model in (trained, levelled))
    assert after < 0.9 * before


def test_levelling_leaves_a_model_alone_where_it_would_cost_too_much(finished):
    run, barely_trained = finished
    assert torch.equal(weights(fastsr.load(run / "checkpoint.pt")), weights(barely_trained))


def test_levelling_measures_its_cost_without_patterns(photos, tmp_path):
    with mock.patch("fastsr.training.api.level_flat_colours") as level:
        fastsr.train(small("tiny-x2", steps=1, patterns=0.5), photos, tmp_path)
    assert level.call_args.args[1].recipe.patterns == 0


def test_a_plateau_halves_the_rate_until_the_run_stops(photos, tmp_path):
    rates = {"learning_rate": 1e-30, "min_learning_rate": 3e-31}  # too low to make progress
    fastsr.train(
        small("paper-prcn", steps=None, repeats=1, halve_after=2, **rates), photos, tmp_path
    )
    assert read_checkpoint(tmp_path)["step"] == (1 + 2 * 2) * 3


def test_a_loss_that_is_not_finite_stops_the_run(photos, tmp_path):
    with pytest.raises(ValueError, match=r"loss became (nan|inf) .* at step 2"):
        fastsr.train(small("paper-reprfn-x4", learning_rate=1e20), photos, tmp_path)
    assert not (tmp_path / "model.safetensors").exists()
    assert all(value.isfinite().all() for value in read_checkpoint(tmp_path)["model"].values())


def test_a_signal_while_checking_leaves_nothing(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "read_rgb", lambda path: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(KeyboardInterrupt, match="checking"):
        fastsr.train(small("tiny-x2"), photos, tmp_path)
    assert {path.name for path in tmp_path.iterdir()} <= {".lock"}


def test_a_failure_in_a_loader_leaves_no_process(photos, tmp_path, monkeypatch):
    before = set(multiprocessing.active_children())
    monkeypatch.setattr(Batches, "__getitem__", lambda self, step: 1 / 0)
    with pytest.raises(ZeroDivisionError) as failure:  # its traceback keeps the loader alive
        fastsr.train(small("tiny-x2"), photos, tmp_path, workers=1)
    assert failure.traceback and set(multiprocessing.active_children()) <= before


def test_a_run_is_never_overwritten(finished, photos):
    run, _ = finished
    before = {path: path.read_bytes() for path in run.iterdir() if path.is_file()}
    result = fastsr_train("--recipe", "tiny-x2", "--data", photos, "--out", run)
    assert result.exit_code == 1 and "is not empty" in result.stderr
    assert {path: path.read_bytes() for path in before} == before


def test_resuming_a_finished_run_keeps_its_model(finished, tmp_path):
    run = shutil.copytree(finished[0], tmp_path / "run")
    (better := fastsr.load("tiny-x2")).save_pretrained(run)
    assert torch.equal(weights(resume(run)), weights(better))
    assert torch.equal(weights(fastsr.load(run)), weights(better))


def test_a_patch_too_small_for_the_network_is_refused_at_once(photos, tmp_path):
    with pytest.raises(ValueError, match="patch of at least 60"):
        fastsr.train(small("reprfn-x4", patch=48), photos, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_run_in_progress_cannot_be_resumed(finished):
    with FileLock(finished[0] / ".lock"), pytest.raises(OSError, match="another process"):
        resume(finished[0])


def test_resuming_refuses_a_picture_that_has_moved_into_validation(photos, tmp_path):
    data = tmp_path / "data"
    for name in "train/0.png", "train/1.png", "val/2.png":
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(photos / name[-5:], data / name)
    fastsr.train(small("tiny-x2", steps=1), data, tmp_path / "run")
    (data / "train/1.png").rename(data / "val/1.png")
    with pytest.raises(ValueError, match="have changed"):
        resume(tmp_path / "run")


def test_resuming_follows_moved_pictures_and_refuses_other_changes(photos, tmp_path):
    data, run = shutil.copytree(photos, tmp_path / "data"), tmp_path / "run"
    fastsr.train(small("tiny-x2", steps=1), data, run)
    moved = data.rename(tmp_path / "moved")
    assert fastsr_train("--resume", run, "--data", moved).exit_code == 0
    assert fastsr_train("--resume", run).exit_code == 0
    moved.rename(data)
    resume(run, data=data)
    (run / "checkpoint.pt").write_bytes((run / "checkpoint.pt").read_bytes()[:999])
    with pytest.raises(ValueError, match="damaged"):
        resume(run)
    Image.open(data / "0.png").rotate(180).save(data / "0.png")
    with pytest.raises(ValueError, match="have changed"):
        resume(run)
    (run / "run.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(ValueError, match="format version 2"):
        resume(run)


def test_training_leaves_the_callers_random_numbers_alone(photos, tmp_path):
    before = torch.get_rng_state()
    fastsr.train(small("paper-prcn", steps=1), photos, tmp_path)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--recipe", "tiny-x2"], "give --data, --out"),
        (["--resume", ".", "--steps", 5], "drop --steps"),
        (
            ["--recipe", "tiny-x2", "--data", ".", "--out", "x", "--patch", 33],
            "multiple of the scale",
        ),
    ],
)
def test_wrong_usage(options, message):
    result = fastsr_train(*options)
    assert result.exit_code == 2 and message in result.stderr
