"""Whole networks against the peers, through ``model(x)`` and `Upscaler`."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

import _fastsr
from python_tests.benchmarks.jobs import EXACT, FAST, ONE_THREAD, Job
from python_tests.benchmarks.peers import COMPILED, FOR_BATCHES, HELD_TO_AVX2, PEERS
from python_tests.benchmarks.race import best_by_name

MODELS = (
    "reprfn-x4",
    "reprfn-x3",
    "reprfn-x2",
    "rfn-x4",
    "prcn-x4",
    "tiny-x2",
    "compact-x4",
    "span-x4",
)
LARGE, HUGE = 300_000, 1_000_000  # in pixels
CPU_FLAGS = Path("/proc/cpuinfo")


def describe(model, width, height, batch=1, threads=2, as_bytes=False, new_sizes=False, avx2=False):
    qualities = {
        f"batch of {batch}": batch > 1,
        "1 thread": threads == 1,
        "Upscaler": as_bytes,
        "new sizes": new_sizes,
        "AVX2": avx2,
    }
    return ", ".join([f"{model} {width}×{height}", *(q for q, holds in qualities.items() if holds)])


def case(model, size, at_least, fast=(None, None), compiled=False, sweep=False, **job):
    """`fast` holds the targets against the fp32 peers, and against all of them."""
    label = describe(model, *size, **job)
    name = label.replace("×", "x").replace(", ", "-").replace(" ", "-").lower()
    job |= {"width": size[0], "height": size[1]}
    marks = [pytest.mark.sweep] if sweep else []
    return pytest.param(model, label, job, at_least, fast, compiled, id=name, marks=marks)


def sweep_of(model):
    for size in (16, 16), (64, 64), (131, 67), (600, 16), (16, 600):
        yield case(model, size, 2 if min(size) >= 64 else None, sweep=True)
    yield case(model, (64, 64), 2, batch=4, sweep=True)
    yield case(model, (96, 96), 2, new_sizes=True, sweep=True)
    yield case(model, (128, 96), 2, avx2=True, sweep=True)
    yield case(model, (128, 96), 2, threads=1, sweep=True)
    # Upscaler adds colour to a luma network, which the peers would not be doing.
    yield case(model, (320, 180), 2, as_bytes=model != "prcn-x4", sweep=True)


CASES = [
    case("reprfn-x4", (64, 64), 2.5, compiled=True),
    case("reprfn-x4", (320, 180), 3.3, fast=(4.5, 2.2), compiled=True),
    case("reprfn-x4", (960, 540), 3.3, fast=(4.5, 2.2), compiled=True),
    case("reprfn-x4", (320, 180), 2, avx2=True),
    case("prcn-x4", (32, 32), 2),
    case("prcn-x4", (32, 32), 2, batch=64, compiled=True),
    case("compact-x4", (320, 180), 2.5),
    case("span-x4", (320, 180), 2.5),
    case("tiny-x2", (640, 360), 3, fast=(3, 3), as_bytes=True),
]
CASES += [c for model in MODELS for c in sweep_of(model) if c.id not in {c.id for c in CASES}]
CASES += [
    case("reprfn-x4", (64, 64), 2, avx2=True, sweep=True),
    case("reprfn-x4", (960, 540), 2, avx2=True, sweep=True),
    case("reprfn-x4", (4000, 64), 2, sweep=True),
    case("reprfn-x4", (64, 4000), 2, sweep=True),
    case("tiny-x2", (4032, 3024), 2, as_bytes=True, sweep=True),
]


@cache
def race(track, job, compiled):
    peers = PEERS + FOR_BATCHES * (job.batch > 1) + [COMPILED] * compiled
    absent = {}
    if job.avx2:
        peers = [p for p in peers if not p.sixteen_bit]
        absent = {p: "cannot be held to AVX2" for p in peers if p.library not in HELD_TO_AVX2}
        peers = [p for p in peers if p not in absent]
    if job.width * job.height > LARGE:
        heat = race(track, replace(job, width=320, height=180), compiled)
        absent = {p: reason for p, reason in heat.items() if isinstance(reason, str)}
        peers = finalists({p: heat[p] for p in peers if p not in absent}, job)
    return absent | track.race(job, [EXACT, FAST, *peers], job.avx2)


def finalists(heat, job):
    """Each peer's best settings. For a huge picture, only the peers near the best of their kind."""
    best = best_by_name(heat)
    peers = [p for p in heat if heat[p] == best[p.name]]
    if job.width * job.height < HUGE:
        return peers
    lead = {p: min(heat[q] for q in peers if q.sixteen_bit <= p.sixteen_bit) for p in peers}
    return [p for p in peers if heat[p] < 1.25 * lead[p]]


def has_amx():
    return CPU_FLAGS.exists() and "amx_bf16" in CPU_FLAGS.read_text()


@pytest.mark.parametrize(("model", "label", "settings", "at_least", "fast", "compiled"), CASES)
def test_network(table, track, model_file, model, label, settings, at_least, fast, compiled):
    job = Job(model_file(model), **settings)
    if job.avx2 and _fastsr.isa() not in ("avx2", "avx512"):
        pytest.skip("this CPU has no AVX2")
    results = race(track, job, compiled)
    peers = {c: result for c, result in results.items() if not c.is_ours}
    fp32 = best_by_name({c: result for c, result in peers.items() if not c.sixteen_bit})
    table.speedup(label, results[EXACT], fp32, at_least)
    if fast[0]:
        table.speedup(f"{label}, fast against fp32", results[FAST], fp32, fast[0])
    everyone = best_by_name(peers)
    table.speedup(f"{label}, fast", results[FAST], everyone, None if has_amx() else fast[1])


@pytest.mark.sweep
@pytest.mark.parametrize("model", MODELS)
def test_two_threads(table, track, model_file, model):
    job = Job(model_file(model), 320, 180)
    times = track.race(job, [EXACT, ONE_THREAD])
    table.speedup(f"{model} 320×180, 2 threads", times[EXACT], {"1 thread": times[ONE_THREAD]}, 1.8)
