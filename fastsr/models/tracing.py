"""torch.fx, set up to record what a module does in eval mode as calls to torch's functions."""

import operator
import threading
from collections.abc import Callable
from typing import Any

from torch import Tensor, fx, nn

from fastsr.models.locks import lock_across_forks

# While it traces, fx patches nn.Module for the whole process.
_ONE_AT_A_TIME = lock_across_forks()


def trace(module: nn.Module, method: str) -> fx.Graph:
    """Each node's ``meta`` names its ``"layer"``, and holds the ``"tensor"`` of a ``get_attr``.

    `module` is left as it was, and its hooks do not run.
    """
    twin = eval_twin(module)
    vars(twin)["forward"] = getattr(twin, method)
    root = nn.Sequential(twin)  # fx stores constants on the root
    with _ONE_AT_A_TIME:
        graph = _Tracer(twin).trace(root)
    for node in graph.find_nodes(op="get_attr"):
        node.meta["tensor"] = operator.attrgetter(node.target)(root)
    return graph


def eval_twin(module: nn.Module) -> nn.Module:
    """A copy in eval mode that shares the tensors, for a `forward` that assigns to attributes.

    If `module` is in eval mode already, a layer that was put back into training stays so.
    """

    def twin_of(layer: nn.Module) -> nn.Module:
        twin = object.__new__(type(layer))
        children = {name: twin_of(m) for name, m in layer._modules.items() if m is not None}
        vars(twin).update(
            vars(layer),
            training=layer.training and not module.training,
            _buffers=layer._buffers.copy(),
            _modules=layer._modules | children,
        )
        return twin

    return twin_of(module)


def label(layer: nn.Module, name: str | None) -> str:
    kind = type(layer).__name__
    return f"layer '{name}' ({kind})" if name else kind


def unsupported(layer: str, reason: object) -> ValueError:
    return ValueError(f"the engine cannot run {layer}: {reason}")


class _Proxy(fx.Proxy):
    """fx records ``a += b`` as ``a = a + b``, which is wrong when ``a`` has another name too."""

    def _in_place(self, function: Callable[..., Any], other: Any) -> Any:
        return self.tracer.create_proxy("call_function", function, (self, other), {})

    def __iadd__(self, other: Any) -> Any:
        return self._in_place(operator.iadd, other)

    def __isub__(self, other: Any) -> Any:
        return self._in_place(operator.isub, other)

    def __imul__(self, other: Any) -> Any:
        return self._in_place(operator.imul, other)

    def __itruediv__(self, other: Any) -> Any:
        return self._in_place(operator.itruediv, other)


class _Tracer(fx.Tracer):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.thread = threading.get_ident()
        self.names = {id(layer): name for name, layer in module.named_modules()}
        self.layers = [type(module).__name__]

    def proxy(self, node: fx.Node) -> fx.Proxy:
        node.meta["layer"] = self.layers[-1]
        return _Proxy(node, self)

    def trace(self, root: Any, concrete_args: Any = None) -> fx.Graph:
        try:
            return super().trace(root, concrete_args)
        except (ValueError, TypeError, RuntimeError, AssertionError) as error:
            raise unsupported(self.layers[-1], f"torch.fx cannot trace it ({error})") from error

    def call_module(self, m: nn.Module, forward: Any, args: Any, kwargs: Any) -> Any:
        if threading.get_ident() != self.thread:
            return forward(*args, **kwargs)
        self.layers.append(label(m, self.names.get(id(m))))
        result = m.forward(*args, **kwargs)
        self.layers.pop()
        return result

    def getattr(self, attr: str, attr_val: Tensor, parameter_proxy_cache: Any) -> Any:
        if threading.get_ident() != self.thread:
            return attr_val
        return super().getattr(attr, attr_val, parameter_proxy_cache)
