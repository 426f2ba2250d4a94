"""From an ``nn.Module`` to the graph of primitives that the engine runs."""

import operator
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from typing import Any

from torch import Tensor, fx, nn

from fastsr.models.rules import RULES, Stored, Value
from fastsr.models.tracing import trace, unsupported
from fastsr.runtime import graph as g

_AUGMENTED = {operator.iadd, operator.isub, operator.imul, operator.itruediv}


def lower(
    module: nn.Module, channels: int | None = None, method: str = "forward"
) -> tuple[g.Graph, dict[str, Tensor]]:
    """What `module` computes in eval mode, and its live weights by ``state_dict`` key.

    The weights are in the order of ``graph.weight_names``. Buffers used in arithmetic become
    constants of the graph. Without `channels`, the first convolution tells the input's.
    """
    tensors = dict(chain(module.named_parameters(), module.named_buffers()))
    names = {id(tensor): name for name, tensor in tensors.items()}
    *steps, output = trace(module, method).nodes
    nodes: list[g.Node] = []
    known: dict[fx.Node, Any] = {}
    for step in steps:
        if step.op == "placeholder":
            known[step] = Value(nodes, 0)
        elif step.op == "get_attr":
            known[step] = Stored(step.meta["tensor"], names.get(id(step.meta["tensor"])))
        else:
            known[step] = _call(step, *fx.map_arg((step.args, step.kwargs), known.__getitem__))
    result = fx.map_arg(output.args[0], known.__getitem__)
    if not isinstance(result, Value):
        raise unsupported(type(module).__name__, "it must return one tensor")
    needed = _needed(nodes, result.index) or (g.Affine((0,)),)
    graph = g.Graph(channels or _input_channels(needed, tensors), needed)
    return graph, {name: tensors[name] for name in graph.weight_names}


def _call(step: fx.Node, args: Any, kwargs: Any) -> Any:
    name = getattr(step.target, "__name__", str(step.target)).removesuffix(".default")
    rule = RULES.get(name.removesuffix("_") if step.op == "call_method" else step.target)
    if rule is None:
        raise unsupported(step.meta["layer"], f"{name} is not supported")
    kwargs = dict(kwargs)
    in_place = kwargs.pop("inplace", False) or name.endswith("_") or step.target in _AUGMENTED
    try:
        result = rule(*args, **kwargs)
    except ValueError as error:
        raise unsupported(step.meta["layer"], f"in {name}, {error}") from error
    except (TypeError, AttributeError) as error:
        raise unsupported(step.meta["layer"], f"{name} has unsupported arguments") from error
    if in_place and isinstance(args[0], Value):
        args[0].index = result.index
        return args[0]
    return result


def _needed(nodes: list[g.Node], result: int) -> tuple[g.Node, ...]:
    """The nodes that lead to `result`, renumbered."""
    live = {0, result}
    for index in range(result, 0, -1):
        if index in live:
            live.update(nodes[index - 1].inputs)
    renumbered = {old: new for new, old in enumerate(sorted(live))}
    kept = [nodes[index - 1] for index in sorted(live - {0})]
    return tuple(replace(node, inputs=tuple(renumbered[i] for i in node.inputs)) for node in kept)


def _input_channels(nodes: tuple[g.Node, ...], tensors: dict[str, Tensor]) -> int:
    widths = [Fraction(1)]  # of each value before the first convolution, in input channels
    for node in nodes:
        width = widths[node.inputs[0]]
        match node:
            case g.Conv():
                return int(tensors[node.weight].shape[1] * node.groups / width)
            case g.Concat():
                width = sum((widths[i] for i in node.inputs), Fraction())
            case g.PixelShuffle():
                width /= node.scale**2
        widths.append(width)
    raise ValueError("the module has no convolution, so the number of input channels is unknown")
