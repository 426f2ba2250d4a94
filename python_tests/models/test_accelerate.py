import copy
import pickle

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import fastsr

X = torch.rand(2, 3, 9, 11, generator=torch.Generator().manual_seed(0))


class Net(nn.Module):
    def __init__(self, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.head = nn.Conv2d(3, 8, 5, padding=2)
        self.body = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1), nn.PReLU(8), nn.Dropout(0.0))
        self.tail = nn.Sequential(nn.Conv2d(16, 12, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, x):
        x = self.head(x)
        return self.tail(torch.cat([x, x + self.body(x)], 1))


class Centred(Net):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.rand(1, 3, 1, 1))

    def forward(self, x):
        return super().forward(x - self.mean)


def on_engine(y):
    return y.grad_fn.name() == "RecomputedBackward"


def test_values_and_gradients_come_from_one_op():
    net = Net()
    results = fastsr.accelerate(net)(X), net(X)
    assert on_engine(results[0]) and net.training
    assert_close(*results)
    assert_close(*(torch.autograd.grad(y.mean(), [*net.parameters()]) for y in results))


@pytest.mark.parametrize(
    "change",
    [
        lambda net, fast: net.head.weight.data.mul_(2),
        lambda net, fast: net.mean.data.add_(1),
        lambda net, fast: fast.load_state_dict({k: -v for k, v in net.state_dict().items()}),
        lambda net, fast: net.load_state_dict(Net(1).state_dict(), strict=False, assign=True),
        lambda net, fast: net.body.append(nn.Tanh()),
        lambda net, fast: setattr(net, "head", nn.Conv2d(3, 8, 1)),
    ],
)
def test_it_follows_changes_to_the_module(change):
    net = Centred()
    fast = fastsr.accelerate(net)
    before = fast(X)
    change(net, fast)
    after = fast(X)
    assert on_engine(after) and not torch.allclose(after, before)
    assert_close(after, net(X))


def test_the_plain_layers_run_for_training_hooks_and_float64():
    net, seen = Net(), []
    fast = fastsr.accelerate(net)
    assert not on_engine(fast.train()(X))
    with net.head.register_forward_hook(lambda *call: seen.append(call)):
        assert not on_engine(fast.eval()(X)) and len(seen) == 1
    assert on_engine(fast(X))
    assert_close(fast.double()(X.double()), net(X.double()))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_has_its_own_weights(clone):
    fast = fastsr.accelerate(Net())
    twin = clone(fast)
    twin.load_state_dict(Net(1).state_dict())
    assert_close(twin(X), Net(1)(X))
    assert_close(fast(X), Net()(X))


@pytest.mark.filterwarnings("ignore:.*'mean' is hidden")
@pytest.mark.parametrize("kind", [Net, Centred])
def test_compile_and_export(kind):
    net = kind()
    fast = fastsr.accelerate(net)
    assert_close(torch.compile(fast, fullgraph=True, backend="aot_eager")(X), net(X))
    program = torch.export.export(fast, (X,))
    assert_close(program.module()(X), net(X))
    assert kind is Centred or "fastsr.network" in str(program.graph)


def test_an_unsupported_layer_is_named():
    net = Net()
    net.body.append(nn.BatchNorm2d(8))
    with pytest.raises(ValueError, match=r"'body.3' \(BatchNorm2d\)"):
        fastsr.accelerate(net)


def test_a_hook_is_refused():
    net = Net()
    net.head.register_forward_hook(lambda layer, x, y: 2 * y)
    with pytest.raises(ValueError, match=r"'head'.*hook"):
        fastsr.accelerate(net)


def test_a_module_that_tracing_misreads_is_refused():
    class Sly(Net):
        def forward(self, x):
            return super().forward(x * 2 if isinstance(x, torch.Tensor) else x)

    with pytest.raises(ValueError, match=r"Sly.*different result"):
        fastsr.accelerate(Sly())


def test_the_plain_layers_stay_in_eval_mode():
    net = Net()
    net.body[2].p = 0.5
    fast = fastsr.accelerate(net)
    expected = fast(X)
    assert_close(fast.double()(X.double()).float(), expected)


def test_a_single_picture_and_a_second_acceleration():
    net = nn.Conv2d(3, 4, 3)
    fast = fastsr.accelerate(fastsr.accelerate(net))
    assert on_engine(fast(X))
    assert_close(fast(X[0]), net(X[0]))
    with pytest.raises(TypeError, match="not method"):
        fastsr.accelerate(net.forward)


def test_a_module_that_has_diverged_is_refused_as_such():
    module = Net()
    module.head.weight.data[0] = torch.nan
    with pytest.raises(ValueError, match="Net gives values that are not finite"):
        fastsr.accelerate(module)


def test_a_later_hook_on_the_module_itself_runs():
    net = Net()
    fast = fastsr.accelerate(net)
    before = fast(X)
    with net.register_forward_hook(lambda net, x, y: 2 * y):
        assert_close(fast(X), 2 * before)


def test_a_module_that_prepares_for_eval_mode_must_be_put_into_it():
    class Merging(Net):
        def train(self, mode=True):
            self.gain = 1 if mode else 2
            return super().train(mode)

        def forward(self, x):
            return super().forward(x) * self.gain

    net = Merging().train()
    with pytest.raises(ValueError, match=r"Merging.*eval\(\) first"):
        fastsr.accelerate(net)
    assert_close(fastsr.accelerate(net.eval())(X), 2 * Net()(X))


def test_a_buffer_that_wants_a_gradient_is_not_made_a_constant():
    net = Centred()
    net.mean.requires_grad_()
    with pytest.raises(ValueError, match="'mean' is a learnt operand"):
        fastsr.accelerate(net)


def test_extra_state_is_shared():
    class Counting(Net):
        def get_extra_state(self):
            return self.count

        def set_extra_state(self, count):
            self.count = count

    first, second = Counting(), Counting()
    first.count = 7
    fastsr.accelerate(second).load_state_dict(fastsr.accelerate(first).state_dict())
    assert second.count == 7


def test_the_originals_version_and_state_hooks_apply():
    class Versioned(Net):
        _version = 2

        def _load_from_state_dict(self, state, prefix, metadata, *rest):
            assert metadata["version"] == 2
            super()._load_from_state_dict(state, prefix, metadata, *rest)

    fast = fastsr.accelerate(net := Versioned())
    net.register_state_dict_post_hook(lambda net, state, *_: state.update(note="saved"))
    fast.register_load_state_dict_pre_hook(lambda fast, state, *_: state.pop("note"))
    assert fast.load_state_dict(fast.state_dict()).unexpected_keys == []


def test_a_picture_that_the_layers_would_pad():
    net = nn.Sequential(nn.Conv2d(3, 8, 1), fastsr.nn.ESA(8))
    assert_close(fastsr.accelerate(net)(X), net(X))
