"""GPUs played by the CPU. Each tensor's storage is given a device, and an operation that CUDA would refuse raises."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CPU = torch.device("cpu")
_PLACE = "pretended_device"
_PROPERTIES = {
    torch.Tensor.device.__get__: lambda place: place,
    torch.Tensor.is_cpu.__get__: lambda place: place == CPU,
    torch.Tensor.is_cuda.__get__: lambda place: place.type == "cuda",
}
_UNCHECKED = {
    "__get__",
    "__set__",
    "_has_compatible_shallow_copy_type",
    "_parse_to",
    "backward",
    "device",
    "untyped_storage",
}
_TAKES_FIRSTS_PLACE = {"copy_", "expand_as", "view_as"}


def tensors_in(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def storage(tensor):
    return torch.func.debug_unwrap(tensor).untyped_storage()  # Some masks are made under `vmap`.


def place_of(tensor):
    return getattr(storage(tensor), _PLACE, CPU)


def put(result, place):
    for tensor in tensors_in(result):
        setattr(storage(tensor), _PLACE, place)
    return result


def parse(device):
    device = torch.device(f"cuda:{device}" if isinstance(device, int) else device)
    return torch.device("cuda", device.index or 0) if device.type == "cuda" else device


def move(tensor, *targets, device=None, dtype=None, copy=False, **_):
    for target in targets:
        if isinstance(target, torch.Tensor):
            device, dtype = place_of(target), target.dtype
        elif isinstance(target, torch.dtype):
            dtype = target
        elif not isinstance(target, bool | None):
            device = target
    place = place_of(tensor) if device is None else parse(device)
    return put(tensor.to(dtype or tensor.dtype, copy=copy or place != place_of(tensor)), place)


_MOVES = {"to": move, "type_as": move, "cpu": lambda tensor: move(tensor, CPU)}


class PretendGpus(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        if name == "__get__" and function in _PROPERTIES:
            return _PROPERTIES[function](place_of(args[0]))
        if function is torch.device and args and isinstance(args[0], int):
            return parse(args[0])
        if name in _MOVES:
            return _MOVES[name](*args, **kwargs)
        if name in _UNCHECKED:
            return function(*args, **kwargs)
        if kwargs.get("device") is not None:
            place, kwargs["device"] = parse(kwargs["device"]), CPU
            return put(function(*args, **kwargs).clone(), place)
        return put(function(*args, **kwargs), self._common_place(name, args, kwargs))

    def _common_place(self, name, args, kwargs):
        if name in _TAKES_FIRSTS_PLACE:
            return place_of(args[0])
        # A number on the CPU goes with any device, and so do indices.
        places = {place_of(one) for one in tensors_in((args, kwargs)) if one.ndim or place_of(one) != CPU}
        if name in ("__getitem__", "__setitem__"):
            places = {place_of(args[0])} | {place_of(one) for one in tensors_in(args[1]) if one.ndim} - {CPU}
        if len(places) > 1:
            raise RuntimeError(f"{name} got tensors on {' and '.join(sorted(map(str, places)))}")
        if name == "numpy" and places != {CPU} and not kwargs.get("force"):
            raise TypeError("numpy got a tensor on a GPU")
        return next(iter(places), CPU)
