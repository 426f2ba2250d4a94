import copy
import io
import multiprocessing
import pickle
import threading
import time
from argparse import Namespace
from unittest import mock

import numpy as np
import pytest
import torch
from torch import nn
from torch.autograd import forward_ad
from torch.nn.utils import prune

import fastsr
from fastsr.export.trial import on_onnx_runtime
from fastsr.models import dispatch
from python_tests.models.samples import assert_same, batch_for, on_engine, tiny


def doubled_state(model):
    return {name: 2 * value for name, value in model.state_dict().items()}


def optimiser_step(model):
    model(batch_for(model)).square().mean().backward()
    torch.optim.SGD(model.parameters(), lr=0.1).step()


CHANGES = {
    "load_state_dict": lambda m: m.load_state_dict(doubled_state(m)),
    "assigned state": lambda m: m.load_state_dict(doubled_state(m), assign=True),
    "optimiser step": optimiser_step,
    "data.mul_": lambda m: m.body[2].weight.data.mul_(2),
    "new data": lambda m: setattr(m.body[2].weight, "data", 2 * m.body[2].weight.data),
    "to": lambda m: m.to(torch.float8_e5m2).float(),
    "new convolution": lambda m: m.body.__setitem__(2, nn.Conv2d(8, 8, 5, padding=2)),
    "new activation": lambda m: m.body.__setitem__(1, nn.SiLU()),
    "one more layer": lambda m: m.body.append(nn.ReLU()),
    "no bias": lambda m: setattr(m.body[0], "bias", None),
    "tied weights": lambda m: setattr(m.body[2], "weight", m.body[4].weight),
    "attributes": lambda m: vars(m.body[2]).update(dilation=(2, 2), padding=(2, 2)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_model_gives_the_new_result(change):
    model = tiny("compact")
    x = batch_for(model)
    before = model(x)
    CHANGES[change](model)
    after = model(x)
    assert on_engine(after) and (after - before).abs().max() > 1e-3
    assert_same(after, model.layers(x))


def test_a_changed_branch_gives_the_new_result():
    model = tiny("reprfn")
    x = batch_for(model)
    before = model(x)
    model.reprfb1.repblock2.rbr_1x3_branch.weight.data.mul_(20)
    assert (model(x) - before).abs().max() > 1e-3
    assert_same(model(x), model.layers(x))


def test_a_changed_buffer_gives_the_new_result():
    class Shift(nn.Module):
        def forward(self, x):
            return x + self.amount

    model, shift = tiny("compact"), Shift()
    shift.register_buffer("amount", torch.ones(1))
    model.body.append(shift)
    x = batch_for(model)
    before = model(x)
    shift.amount.data += 1
    assert_same(model(x), before + 1)


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 3, 3, padding=1)
        self.mean, self.gains, self.options = torch.rand(1, 3, 1, 1), [2.0], {"shift": 0.5}
        self.args = Namespace(levels=({"black": 0.1}, np.ones(1)))

    def forward(self, x):
        x = (x - self.args.levels[0]["black"]) * float(self.args.levels[1][0])
        return self.conv(x - self.mean) * self.gains[0] + self.options["shift"]


@pytest.mark.parametrize(
    "change",
    [
        lambda m: m.mean.mul_(3),
        lambda m: m.gains.insert(0, 5.0),
        lambda m: m.options.update(shift=1),
        lambda m: setattr(m.args, "levels", ({"black": 0.5}, [1])),
        lambda m: m.args.levels[0].update(black=0.5),
        lambda m: m.args.levels[1].fill(2),
    ],
)
def test_an_attribute_changed_in_place_gives_the_new_result(change):
    module, x = Scaled().eval(), torch.rand(1, 3, 20, 20)
    dispatcher = dispatch.Dispatcher()
    dispatcher(module, x)
    change(module)
    torch.testing.assert_close(dispatcher(module, x), module(x), atol=1e-4, rtol=0)


@pytest.mark.filterwarnings("ignore:.*using torch's layers")
@pytest.mark.parametrize("obstacle", ["hook", "layer"])
def test_layers_that_set_attributes_are_not_lowered_at_every_call(obstacle):
    module, dispatcher = Scaled().eval(), dispatch.Dispatcher()
    if obstacle == "hook":
        module.conv.register_forward_hook(lambda *_: None)
    else:
        module.conv = nn.Softmax(1)
    with mock.patch.object(dispatch, "lower", wraps=dispatch.lower) as lower:
        for call in range(3):
            module.conv.calls = call
            assert dispatcher(module, torch.rand(1, 3, 8, 8)) is None
    assert lower.call_count == {"hook": 0, "layer": 1}[obstacle]


def test_a_forward_round_the_models_own_is_applied_once():
    class Bytes(fastsr.Compact):
        def forward(self, x):
            return 255 * super().forward(x / 255)

    model = Bytes(2, channels=8, depth=2).eval()
    x = 255 * batch_for(model)
    expected = 255 * model.layers(x / 255)
    for run in model, fastsr.accelerate(model), torch.compile(model, backend="eager"):
        assert on_engine(run(x))
        assert_same(run(x), expected)


def test_dropout_that_is_put_back_into_training_drops():
    model = fastsr.PRCN(2, (8, 8), dropout=0.5).eval()
    x = batch_for(model)
    before = model(x)
    model.pieces.train()
    with pytest.warns(UserWarning, match="random"):
        assert not torch.equal(model(x), before)
    assert on_engine(after := model.eval()(x)) and torch.equal(after, before)


def test_pruned_branches_train_and_load():
    model, loaded = tiny("reprfn"), tiny("reprfn")
    for network in model, loaded:
        prune.l1_unstructured(network.reprfb1.repblock1.rbr_3x3_branch, "weight", 0.3)
    before = model(x := batch_for(model))
    for _ in range(2):
        optimiser_step(model.train())
    loaded.load_state_dict(model.state_dict())
    assert_same(loaded(x), model.eval()(x), 1e-6)
    assert not torch.equal(loaded(x), before)
    assert_same(fastsr.RepRFN.from_saved(model.to_saved())(x), model(x))


def test_tensors_that_cannot_equal_themselves_do_not_count_as_changes():
    model = tiny("compact")
    model.notes = {"best": torch.tensor(torch.nan), "mask": torch.eye(3).to_sparse()}
    with mock.patch.object(dispatch, "lower", wraps=dispatch.lower) as lower:
        assert torch.equal(model(batch_for(model)), model(batch_for(model)))
    assert lower.call_count == 1


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_forward_mode_keeps_the_tangents():
    model = tiny("compact").requires_grad_(False)
    with forward_ad.dual_level():
        x = forward_ad.make_dual(batch_for(model), batch_for(model))
        assert_same(*(forward_ad.unpack_dual(run(x)).tangent for run in (model, model.layers)))


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_fork_during_another_threads_tracing_can_trace():
    tracing = threading.Event()

    class Slow(nn.Conv2d):
        def forward(self, x):
            tracing.set()
            time.sleep(0.1)
            return super().forward(x)

    (thread := threading.Thread(target=dispatch.lower, args=[Slow(3, 3, 1)])).start()
    assert tracing.wait(20)
    child = multiprocessing.get_context("fork").Process(target=dispatch.lower, args=[nn.ReLU(), 3])
    child.start()
    child.join(20)
    child.kill()
    thread.join()
    assert child.exitcode == 0


def test_functional_call_uses_the_weights_that_it_is_given():
    model, doubled = tiny("compact"), tiny("compact")
    x, state = batch_for(model), doubled_state(model)
    doubled.load_state_dict(state)
    before = model(x)
    assert_same(torch.func.functional_call(model, state, x), doubled.layers(x))
    assert torch.equal(model(x), before)


def test_a_layer_that_the_engine_lacks_runs_in_torch_with_a_warning():
    model = tiny("compact")
    x = batch_for(model)
    model(x)
    model.body[1] = nn.Softmax(1)
    with pytest.warns(UserWarning, match=r"body\.1.*Softmax"):
        assert torch.equal(model(x), model.layers(x))


def test_layers_run_in_training_and_in_double():
    model = tiny("compact")
    x = batch_for(model)
    assert on_engine(model(x))
    assert not on_engine(model.train()(x))
    assert not on_engine(model.eval().double()(x.double()))
    with torch.no_grad():
        assert model.to("meta")(x.double().to("meta")).shape == (2, 3, 34, 40)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_sixteen_bit_models_run_on_the_engine(dtype):
    model = tiny("compact")
    x = batch_for(model)
    expected, result = model(x), model.to(dtype)(x.to(dtype))
    assert on_engine(result) and result.dtype == dtype
    assert_same(result.float(), expected, 0.02)


@pytest.mark.parametrize(
    "register",
    [
        lambda model, hook: model.body[2].register_forward_hook(hook),
        lambda model, hook: model.body[2].register_forward_pre_hook(hook),
        lambda model, hook: model.body[2].register_full_backward_hook(hook),
        lambda model, hook: nn.modules.module.register_module_forward_hook(hook),
    ],
)
def test_hooks_are_called(register):
    model, called = tiny("compact"), []
    x = batch_for(model)
    model(x)
    with register(model, lambda layer, *_: called.append(layer)):
        model(x).sum().backward()
    assert called.count(model.body[2]) == 1
    assert on_engine(model(x))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_copies_are_independent(duplicate):
    model = tiny("reprfn-p")
    x = batch_for(model)
    before, twin = model(x), duplicate(model)
    assert torch.equal(twin(x), before)
    twin.fea_conv.weight.data.mul_(2)
    assert on_engine(twin(x)) and torch.equal(model(x), before)
    assert_same(twin(x), twin.layers(x))


def test_compile_keeps_one_op_and_follows_changes():
    model = tiny("compact")
    x, compiled = batch_for(model), torch.compile(model, fullgraph=True, backend="eager")
    for change in "to", "data.mul_", "new activation":
        CHANGES[change](model)
        assert on_engine(compiled(x))
        assert_same(compiled(x), model.layers(x))


@pytest.mark.parametrize("name", ["reprfn", "span"])
def test_export_keeps_one_op_for_any_size(name):
    model = tiny(name).fuse()
    sizes = {2: torch.export.Dim.DYNAMIC, 3: torch.export.Dim.DYNAMIC}
    program = torch.export.export(model, (batch_for(model),), dynamic_shapes=[sizes])
    calls = [node.target for node in program.graph.nodes if node.op == "call_function"]
    assert calls == [torch.ops.fastsr.network.default]
    x = batch_for(model, 31, 23)
    assert_same(program.module()(x), model.layers(x))
    assert_same(model(x), model.layers(x))


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning")
def test_a_traced_export_holds_torchs_own_layers():
    model, file = tiny("reprfn").fuse(), io.BytesIO()
    free = {"input_names": ["x"], "dynamic_axes": {"x": [2, 3]}}
    torch.onnx.export(model, (batch_for(model),), file, dynamo=False, **free)
    assert b"fastsr::" not in file.getvalue()
    x = batch_for(model, 21, 16)
    traced = on_onnx_runtime(file.getvalue(), 1)(x.numpy())
    assert_same(torch.from_numpy(traced), model(x))


def test_torch_func_transforms_run_the_layers():
    model = tiny("compact")
    x = batch_for(model).requires_grad_()
    assert_same(torch.vmap(model)(x[:, None])[:, 0], model(x))
    assert_same(
        torch.func.grad(lambda x: model(x).sum())(x), *torch.autograd.grad(model(x).sum(), x)
    )


def test_torchs_onnx_exporter_gets_torchs_own_layers(monkeypatch):
    monkeypatch.setattr(torch.onnx, "is_in_onnx_export", lambda: True)
    model = tiny("compact")
    assert "ops.fastsr" not in torch.export.export(model, (batch_for(model),)).graph_module.code
