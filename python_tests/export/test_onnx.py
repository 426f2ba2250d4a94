import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fastsr.export.onnx import to_onnx
from fastsr.export.trial import on_onnx_runtime
from fastsr.ops.interpreter import interpret
from fastsr.runtime import graph as g
from fastsr.runtime.model_file import SavedModel

EVERY_PRIMITIVE = g.Graph(
    3,
    (
        g.Affine((0,), (2.0,), (0.1, -0.2, 0.3)),
        g.Conv((1,), "grouped", "bias", padding=(2, 0), dilation=(2, 1), groups=3),
        g.PRelu((2,), "slopes"),
        g.Conv((3,), "strided", stride=(2, 1), padding=(3, 3)),
        g.MaxPool((4,), 3, 2),
        g.Resize((5, 0), "bilinear"),
        g.Resize((5, 0), "nearest"),
        g.Silu((6,)),
        g.Gelu((7,)),
        g.Multiply((8, 9)),
        g.Tanh((10,)),
        g.LeakyRelu((2,), 0.05),
        g.LeakyRelu((2,), 0.0),
        g.Sigmoid((13,)),
        g.Add((12, 14)),
        g.Clamp((15,), 0.4, 1.5),
        g.PRelu((16,), "slope"),
        g.Concat((11, 17)),
        g.PixelShuffle((18,), 2),
        g.Resize((0,), "bicubic", 2),
        g.Resize((0,), "bilinear", 2),
        g.Resize((0,), "nearest", 2),
        g.Add((19, 20)),
        g.Multiply((21, 22)),
        g.Add((23, 24)),
    ),
)
SHAPES = {"grouped": (6, 1, 3, 1), "bias": 6, "slopes": 6, "strided": (6, 6, 3, 3), "slope": 1}


def saved(graph, scale):
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.4, SHAPES[name]).astype("f") for name in graph.weight_names}
    return SavedModel(graph, weights, "Test", {}, scale)


def assert_same_as_torch(model, proto, shape):
    x = np.random.default_rng(1).random(shape, np.float32)
    weights = [torch.from_numpy(model.weights[name]) for name in model.graph.weight_names]
    expected = interpret(model.graph, torch.from_numpy(x), weights).numpy()
    result = on_onnx_runtime(proto.SerializeToString(), threads=1)(x)
    np.testing.assert_allclose(result, expected, atol=1e-4, strict=True)


@given(batch=st.integers(1, 2), height=st.integers(1, 12), width=st.integers(1, 12))
def test_every_primitive_matches_torch_at_any_size(batch, height, width):
    model = saved(EVERY_PRIMITIVE, 2)
    assert_same_as_torch(model, to_onnx(model), (batch, 3, height, width))


@pytest.mark.parametrize("scale", [1, 3, 4])
def test_bicubic_is_matlabs_at_every_scale(scale):
    model = saved(g.Graph(1, (g.Resize((0,), "bicubic", scale),)), scale)
    assert_same_as_torch(model, to_onnx(model), (1, 1, 6, 2))


@pytest.mark.parametrize("shape", [None, (1, 3, 5, 7)])
def test_the_file_is_valid_and_describes_itself(shape):
    proto = to_onnx(saved(EVERY_PRIMITIVE, 2), shape)
    onnx.checker.check_model(proto, full_check=True)
    height = proto.graph.input[0].type.tensor_type.shape.dim[2]
    assert (height.dim_param or height.dim_value) == (5 if shape else "height")
    facts = {entry.key: entry.value for entry in proto.metadata_props}
    assert (facts["scale"], facts["colour"]) == ("2", "rgb")


def test_nearest_to_another_size_takes_torchs_pixels_where_rounding_decides():
    model = saved(g.Graph(1, (g.MaxPool((0,), 3, 2), g.Resize((1, 0), "nearest"))), 1)
    assert_same_as_torch(model, to_onnx(model), (1, 1, 110, 114))


def test_a_graph_without_layers_returns_its_input():
    model = saved(g.Graph(1, ()), 1)
    assert_same_as_torch(model, to_onnx(model), (1, 1, 2, 3))
