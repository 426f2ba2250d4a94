"""Small seeded networks, and the checkpoints that other programs would write for them."""

import torch

import fastsr

TINY = {
    "reprfn": lambda: fastsr.RepRFN(2, channels=8, blocks=1),
    "reprfn-p": lambda: fastsr.RepRFN(3, channels=8, blocks=2, plain=True),
    "rfn": lambda: fastsr.RFN(2, channels=6, blocks=1, residual="both"),
    "prcn": lambda: fastsr.PRCN(4, widths=(7, 5), depth=2),
    "compact": lambda: fastsr.Compact(2, channels=8, depth=2),
    "span": lambda: fastsr.SPAN(2, channels=6),
}


def tiny(name):
    """In eval mode, with every parameter moved off its initial value, as some start at zero."""
    torch.manual_seed(0)
    model = TINY[name]()
    for parameter in model.parameters():
        parameter.data += 0.02 * torch.randn_like(parameter)
    return model.eval()


def batch_for(model, height=17, width=20):
    shape = 2, 1 if model.colour == "luma" else 3, height, width
    return torch.rand(shape, generator=torch.Generator().manual_seed(1))


def assert_same(actual, expected, tolerance=1e-4):
    """Relative to the range of what is expected, where that is over 1."""
    allowed = tolerance * max(1, expected.abs().max().item())
    torch.testing.assert_close(actual, expected, rtol=0, atol=allowed)


def on_engine(result):
    """Whether none of torch's convolutions led to `result`."""
    steps = {result.grad_fn}
    while steps and not any("Convolution" in step.name() for step in steps):
        steps = {earlier for step in steps for earlier, _ in step.next_functions if earlier}
    return not steps
