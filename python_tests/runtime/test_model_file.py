import json
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file

import fastsr
from fastsr.runtime.model_file import SavedModel

# Written out in full because files like this one must open in every later release.
NODES = [
    {
        "op": "Conv",
        "inputs": [0],
        "weight": "w",
        "bias": None,
        "stride": [1, 1],
        "padding": [0, 0],
        "dilation": [1, 1],
        "groups": 1,
    },
    {"op": "PixelShuffle", "inputs": [1], "scale": 2},
]
VERSION_1 = {
    "format_version": 1,
    "architecture": "Nearest",
    "config": {"scale": 2},
    "scale": 2,
    "min_size": 1,
    "colour": "rgb",
    "origin": "a test",
    "licence": "CC0",
    "graph": json.dumps({"channels": 3, "nodes": NODES}),
}
COPIES = np.eye(3, dtype=np.float32).repeat(4, 0).reshape(12, 3, 1, 1)


def graph(*nodes):
    return json.dumps({"channels": 3, "nodes": nodes})


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "model.safetensors"

    def with_changes(weights=None, **header):
        metadata = {"fastsr": json.dumps(VERSION_1 | header)}
        save_file(weights or {"w": COPIES}, path, metadata)
        return SavedModel.read(path)

    return with_changes


def test_a_version_1_file_runs(read):
    pixels = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
    np.testing.assert_array_equal(fastsr.Upscaler(read())(pixels), pixels.repeat(2, 0).repeat(2, 1))


def test_round_trip(read, tmp_path):
    model = replace(read(), weights={"w": np.asfortranarray(COPIES)})
    model.save(tmp_path / "copy")
    copy = SavedModel.read(tmp_path / "copy")
    assert (copy.graph, copy.description()) == (model.graph, model.description())
    np.testing.assert_array_equal(copy.weights["w"], COPIES, strict=True)
    assert [path.name for path in tmp_path.iterdir()] == ["copy"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"scale": 3}, "its scale is 3"), ({"weights": {"w": COPIES.astype("f8")}}, "not float32: w")],
)
def test_an_invalid_model_is_not_written_over_a_good_one(changes, message, read, tmp_path):
    read().save(tmp_path / "model")
    with pytest.raises(ValueError, match=message):
        replace(read(), **changes).save(tmp_path / "model")
    assert SavedModel.read(tmp_path / "model").scale == 2


POOLED = graph(
    {"op": "MaxPool", "inputs": [0], "size": 5, "stride": 1},
    {"op": "Resize", "inputs": [1, 0], "mode": "bilinear"},
    NODES[0] | {"inputs": [2]},
    NODES[1] | {"inputs": [3]},
)
HALVED = graph(
    NODES[0] | {"stride": [2, 2]},
    NODES[1],
    {"op": "Resize", "inputs": [2], "mode": "nearest", "scale": 2},
)


def test_the_true_smallest_size_is_accepted(read):
    assert read(graph=POOLED, min_size=5).min_size == 5


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 2}, "format version 2.*upgrade"),
        ({"scale": 4}, "its scale is 4"),
        ({"scale": 2.0}, "scale must be of type int"),
        ({"scale": 10**9}, "scale must be from 1 to 16"),
        ({"graph": HALVED}, "its scale is 2"),
        ({"colour": "luma"}, "colour is 'luma'.*3 channels"),
        ({"colour": "cmyk"}, "colour is 'cmyk'"),
        ({"weights": {"w": COPIES[:4]}}, r"gives the shape \(1, 2, 2\)"),
        ({"min_size": 2}, "min_size is 2"),
        ({"graph": POOLED, "min_size": 4}, "min_size is 4"),
        ({"graph": POOLED, "min_size": 6}, "min_size is 6"),
        ({"graph": "{"}, "malformed graph"),
        ({"graph": graph({"op": "Exec", "inputs": [0]})}, "Exec"),
        ({"graph": graph(NODES[0], NODES[1] | {"inputs": [7]})}, "input"),
        ({"weights": {"w": COPIES, "v": COPIES}}, "not in its graph: v"),
        ({"graph": graph(NODES[0] | {"bias": "b"}, NODES[1])}, "missing.*b"),
        ({"weights": {"w": COPIES + np.inf}}, "not finite: w"),
        ({"weights": {"w": COPIES.astype("f2")}}, "not float32: w"),
    ],
)
def test_a_file_that_disagrees_with_itself_is_refused(changes, message, read):
    with pytest.raises(ValueError, match=f"is not a valid model file: .*{message}"):
        read(**changes)


values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.integers(-1, 3)
    | st.floats()
    | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=3,
)


@settings(max_examples=100)
@given(st.sampled_from([*VERSION_1, *NODES[0], "channels"]), values)
def test_any_value_in_any_field_is_refused_or_runs(read, field, value):
    fields = {
        "channels": 3,
        "nodes": [NODES[0] | {field: value} if field in NODES[0] else NODES[0], NODES[1]],
    }
    header = {"graph": json.dumps(fields | {field: value}), field: value}
    model = None
    with suppress(ValueError):
        model = read(**header)
    if model:
        assert fastsr.Upscaler(model)(np.zeros((3, 4, 3), np.uint8)).shape == (6, 8, 3)


def test_two_may_save_to_one_path_at_once(tmp_path, monkeypatch):
    model, path = fastsr.Compact(2, channels=4, depth=1).to_saved(), tmp_path / "model"

    def overtaken(file, content):
        monkeypatch.undo()
        replace(model, origin="the quicker").save(path)
        file.write_bytes(content)

    monkeypatch.setattr("pathlib.Path.write_bytes", overtaken)
    replace(model, origin="the slower").save(path)
    assert SavedModel.read(path).origin == "the slower"
    assert list(tmp_path.iterdir()) == [path]
