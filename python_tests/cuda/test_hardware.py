"""What only a real card can show: streams, graphs, several cards and large jobs."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import fastsr
from fastsr import ops
from python_tests.cuda.checks import TOLERANCES, error
from python_tests.engine.graphs import picture
from python_tests.ops import references

pytestmark = pytest.mark.usefixtures("gpu", "device")


@pytest.fixture
def model():
    torch.manual_seed(0)
    return fastsr.RepRFN(plain=True).eval().requires_grad_(False).cuda()


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
def test_a_full_card_gives_the_right_bits_every_time(model, dtype):
    x = torch.rand(2, 3, 271, 483, device="cuda", dtype=dtype)
    first, *later = (model.to(dtype)(x) for _ in range(10))
    assert all(torch.equal(first, result) for result in later)
    assert error(first, model.double().layers(x.double()).cpu()) <= TOLERANCES[dtype]


def test_a_call_is_queued_on_the_current_stream_and_does_not_wait(model):
    x = torch.rand(1, 3, 40, 40, device="cuda")
    expected, late = model(x), torch.zeros_like(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        model(late)  # Fills the allocator's pool for this stream.
        torch.cuda._sleep(1 << 30)
        actual = model(late.copy_(x))
    assert not stream.query()
    stream.synchronize()
    assert torch.equal(actual, expected)


def test_a_cuda_graph_sees_new_inputs_and_weights(model):
    x = torch.rand(1, 3, 40, 40, device="cuda")
    model(x)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = model(x)
    x.uniform_()
    next(model.parameters()).data.mul_(2)
    graph.replay()
    assert torch.equal(y, model(x))


def test_the_first_call_of_a_process_can_be_captured():
    script = """
import torch, fastsr
model = fastsr.RepRFN(plain=True).eval().requires_grad_(False).cuda().half()
x = torch.rand(1, 3, 40, 40, device="cuda").half()
with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
    y = model(x)
graph.replay()
assert torch.equal(y, model(x))
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_upscaler_runs_while_another_thread_captures(model):
    up, image = fastsr.Upscaler(fastsr.Compact(2, 8, 1).to_saved(), "cuda"), picture(20, 20, 3)
    x = torch.rand(1, 3, 40, 40, device="cuda")
    expected = up(image), model(x)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()), ThreadPoolExecutor() as pool:
        pixels, y = pool.submit(up, image).result(), model(x)
    graph.replay()
    assert np.array_equal(pixels, expected[0])
    assert torch.equal(y, expected[1])


def test_a_card_other_than_the_current_one(model):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    x = torch.rand(1, 3, 40, 40)
    expected = model(x.cuda()).cpu()
    assert torch.equal(model.to("cuda:1")(x.to("cuda:1")).cpu(), expected)
    assert torch.cuda.current_device() == 0


def test_registration():
    tensors = torch.randn(1, 8, 5, 7), *references.layer(8, 8)
    arguments = *(tensor.cuda().requires_grad_() for tensor in tensors), None, 0.1
    torch.library.opcheck(torch.ops.fastsr.conv3x3.default, arguments)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_over_two_billion_elements(layout):
    if torch.cuda.mem_get_info()[0] < 20 << 30:
        pytest.skip("needs 20 GiB on the GPU")
    x = torch.empty(1, 16, 12000, 12000, dtype=torch.float16, device="cuda", memory_format=layout)
    weights = [w.half() for w in references.layer(16, 16)]
    corner = ops.conv3x3(x.normal_(), *(w.cuda() for w in weights))[..., -20:, -20:]
    expected = references.conv3x3(x[..., -21:, -21:].cpu().double(), *(w.double() for w in weights))
    assert error(corner, expected[..., 1:, 1:]) <= TOLERANCES[torch.float16]


def test_a_picture_of_many_tiles(model):
    saved, image = model.cpu().to_saved(), picture(1100, 1500, 3)
    actual, expected = (fastsr.Upscaler(saved, where)(image) for where in ("cuda", "cpu"))
    assert np.abs(actual - expected).max() <= 1e-4
