"""Whole networks against the peers, through ``model(x)`` and `Upscaler`."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import pytest

import _fastsr
from python_tests.benchmarks import peers
from python_tests.benchmarks.jobs import EXACT, FAST, MODELS, Job
from python_tests.benchmarks.race import OUT_OF_REACH, best_by_name

LARGE = 300_000  # pixels
CPU_FLAGS = Path("/proc/cpuinfo")


@dataclass
class Case:
    model: str
    settings: dict
    """The job's, but for the model's file."""
    exact: float | None
    fast_against_fp32: float | None = None
    fast: float | None = None

    @property
    def label(self):
        job = Job(None, **self.settings)
        qualities = {
            f"batch of {job.batch}": job.batch > 1,
            "1 thread": job.threads == 1,
            "Upscaler": job.as_bytes,
            "new sizes": job.new_sizes,
            "AVX2": job.avx2,
        }
        held = [quality for quality, holds in qualities.items() if holds]
        return ", ".join([f"{self.model} {job.width}×{job.height}", *held])

    @property
    def id(self):
        return self.label.replace("×", "x").replace(",", "").replace(" ", "-").lower()


def case(model, width, height, *targets, **settings):
    """Without `targets`, the one that holds for every network from 64×64 up."""
    general = [2 if min(width, height) >= 64 else None]
    return Case(model, {"width": width, "height": height, **settings}, *targets or general)


def sweep_of(model):
    yield case(model, 64, 64)
    yield case(model, 131, 67)
    # Upscaler adds colour to a luma network, which the peers would not be doing.
    yield case(model, 320, 180, as_bytes=model != "prcn-x4")
    if model in ("reprfn-x2", "reprfn-x3"):  # only their last layer differs from reprfn-x4's
        return
    yield from (case(model, *size) for size in [(16, 16), (600, 16), (16, 600)])
    yield case(model, 64, 64, batch=4)
    yield case(model, 96, 96, new_sizes=True)
    yield case(model, 128, 96, avx2=True)
    yield case(model, 128, 96, threads=1)


MAIN = [
    case("reprfn-x4", 64, 64, 2.5),
    case("reprfn-x4", 320, 180, 3.3, 4.5, 2.2),
    case("reprfn-x4", 960, 540, 3.3, 4.5, 2.2),
    case("reprfn-x4", 320, 180, avx2=True),
    case("prcn-x4", 32, 32, 2),
    case("prcn-x4", 32, 32, 2, batch=64),
    case("compact-x4", 320, 180, 2.5),
    case("span-x4", 320, 180, 2.5),
    case("tiny-x2", 640, 360, 3, None, 3, as_bytes=True),
]
SWEEP = [
    *(c for model in MODELS for c in sweep_of(model) if c.id not in [main.id for main in MAIN]),
    case("reprfn-x4", 2000, 64),
    case("reprfn-x4", 64, 2000),
    case("tiny-x2", 4032, 3024, as_bytes=True),
]


def entrants(case, job, sweeping):
    """torch.compile takes longer to start than the rest of a row, so few rows can afford it."""
    chosen = peers.PEERS + peers.FOR_BATCHES * (job.batch > 1)
    if case in MAIN:
        chosen += peers.OTHER_SETTINGS
        if sweeping or (case.model == "reprfn-x4" and not job.avx2):
            chosen.append(peers.COMPILED)
    return tuple(peer for peer in chosen if not (job.avx2 and peer.sixteen_bit))


@cache
def race(track, job, rivals):
    absent = {}
    if job.avx2:
        absent = {
            p: "cannot be held to AVX2" for p in rivals if p.library not in peers.HELD_TO_AVX2
        }
    elif job.width * job.height > LARGE:
        heat = race(track, replace(job, width=320, height=180), rivals)
        absent = eliminated({peer: heat[peer] for peer in rivals})
    return absent | track.race(
        job, [EXACT, FAST, *(p for p in rivals if p not in absent)], job.avx2
    )


def eliminated(heat):
    """A large picture is left to the peers that came near the best of their kind at 320×180."""
    times = {peer: t for peer, t in heat.items() if not isinstance(t, str)}
    absent = {peer: reason for peer, reason in heat.items() if peer not in times}
    for peer, seconds in times.items():
        lead = min(t for other, t in times.items() if other.sixteen_bit <= peer.sixteen_bit)
        if seconds > OUT_OF_REACH * lead or seconds > best_by_name(times)[peer.name]:
            absent[peer] = "far behind at 320×180, so not run on the large picture"
    return absent


@pytest.mark.parametrize(
    "case", MAIN + [pytest.param(c, marks=pytest.mark.sweep) for c in SWEEP], ids=lambda c: c.id
)
def test_network(table, track, model_file, pytestconfig, case):
    job = Job(model_file(case.model), **case.settings)
    if job.avx2 and not _fastsr.isa().startswith("avx"):
        pytest.skip("this CPU has no AVX2")
    results = race(track, job, entrants(case, job, pytestconfig.getoption("sweep")))
    theirs = {peer: result for peer, result in results.items() if not peer.is_ours}
    fp32 = best_by_name({peer: result for peer, result in theirs.items() if not peer.sixteen_bit})
    table.speedup(case.label, results[EXACT], fp32, case.exact)
    if case.fast_against_fp32:
        label = f"{case.label}, fast against fp32"
        table.speedup(label, results[FAST], fp32, case.fast_against_fp32)
    has_amx = CPU_FLAGS.exists() and "amx_bf16" in CPU_FLAGS.read_text()
    target = None if has_amx else case.fast
    table.speedup(f"{case.label}, fast", results[FAST], best_by_name(theirs), target)
