"""Graphs come from untrusted files, and views from any caller."""

import contextlib
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastsr.runtime import graph as g
from fastsr.runtime.engine import build_network
from python_tests.engine.graphs import Builder, networks, picture, run, small_network

WEIGHTS = {"w": np.zeros((4, 3, 3, 3)), "five": np.zeros(5), "none": np.zeros((4, 3, 0, 3))}


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (g.Conv((1,), "w"), "an input must be from 0 to 0"),
        (g.Conv((-1,), "w"), "an input must be from 0 to 0"),
        (g.Conv((0, 0), "w"), "takes 1 inputs"),
        (g.Conv((0,), "absent"), "absent"),
        (g.Conv((0,), "five"), "4 dimensions"),
        (g.Conv((0,), "none"), "kernel size"),
        (g.Conv((0,), "w", "five"), "a row of 4"),
        (g.Conv((0,), "w", groups=2), "takes 6 channels"),
        (g.Conv((0,), "w", stride=(0, 1)), "stride"),
        (g.Conv((0,), "w", padding=(1, -1)), "padding"),
        (g.PRelu((0,), "five"), "5 values for 3 channels"),
        (g.Affine((0,), scale=()), "0 values"),
        (g.Concat(()), "takes 1 inputs"),
        (g.MaxPool((0,), 2**40, 1), "wrong type"),
        (g.Resize((0,), "area", 2), "area"),
        (g.Resize((0,), "nearest"), "takes 2 inputs"),
        (g.PixelShuffle((0,), 2), "multiple of 4"),
    ],
)
def test_a_bad_layer_is_named(node, cause):
    with pytest.raises(ValueError, match=cause):
        build_network(g.Graph(3, (node,)), WEIGHTS)


def test_a_small_grouped_weight_cannot_stand_for_a_huge_one():
    b = Builder(8192)
    b.conv(0, 8192, groups=8192)
    with pytest.raises(ValueError, match="without its groups, over the limit"):
        b.network()


@pytest.mark.parametrize(
    ("x", "options", "cause"),
    [
        (picture(1, 4, 16, 16), {}, "takes 3 channels, not 4"),
        (picture(1, 3, 16, 2), {}, "too small"),
        (picture(1, 3, 0, 16), {}, "too small"),
        (picture(1, 3, 16, 16).astype(float), {}, "dtype: float64"),
        (picture(1, 3, 16, 16), {"out": picture(1, 3, 32, 31)}, r"\(1, 3, 32, 32\)"),
        (picture(1, 3, 16, 16), {"out": picture(3, 32, 32)}, "4 dimensions"),
        (picture(1, 3, 16, 16), {"threads": 0}, "threads"),
        (np.broadcast_to(np.float32(0), (1, 3, 16, 2**33)), {}, "limit"),
    ],
)
def test_a_bad_call_is_named(x, options, cause):
    with pytest.raises(ValueError, match=cause):
        run(small_network().network(), x, **options)


def test_maps_of_different_sizes_are_not_combined():
    b = Builder(3)
    b.add(g.Add((0, b.conv(0, 3, padding=(0, 0)))))
    with pytest.raises(ValueError, match="9x9 and 7x7"):
        b.network().output_shape(9, 9)


small = st.integers(-1, 6)
junk = small | st.lists(small, max_size=3) | st.sampled_from([None, 0.5, "w0", "Add", 2**31, {}])


@settings(max_examples=300)
@given(networks(), st.data())
def test_a_damaged_graph_is_refused_or_fills_its_result(b, data):
    fields = json.loads(b.graph.json)
    record = data.draw(st.sampled_from([*fields["nodes"], fields]))
    record[data.draw(st.sampled_from(sorted(record)))] = data.draw(junk)
    with contextlib.suppress(ValueError):
        graph = g.Graph.from_json(json.dumps(fields))
        network = build_network(graph, b.weights)
        out = np.full((1, *network.output_shape(9, 11)), np.nan, np.float32)
        assert np.isfinite(run(network, picture(1, graph.channels, 9, 11), out=out)).all()
