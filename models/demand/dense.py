"""Runs an ONNX file that is a plain dense network, as the shipped model is, in numpy.

onnxruntime would add 28 MB to a daemon for three matrix products, and the onnx package nearly as much to
read them. The field numbers below are those of onnx.proto.
"""

import struct
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from models.demand.features import Floats

_FLOAT = 1
_OPERATORS: dict[bytes, Callable[..., Floats]] = {
    b"Add": np.add,
    b"Sub": np.subtract,
    b"Mul": np.multiply,
    b"Exp": np.exp,
    b"Relu": lambda x: np.maximum(x, 0),
    b"Clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    b"Gemm": lambda x, weights, bias: x @ weights.T + bias,
}
_ONE = struct.pack("<f", 1)
_GEMM_DEFAULTS = {b"alpha": _ONE, b"beta": _ONE, b"transA": 0, b"transB": 0}
_LINEAR_LAYER = _GEMM_DEFAULTS | {b"transB": 1}
_MAX_BYTES = 1_000_000


class DenseNetwork:
    def __init__(self, model: bytes) -> None:
        (graph,) = _Message(model).messages(7)
        ((self._input,), (self._output,)) = ([v.parts[1][0] for v in graph.messages(n)] for n in (11, 12))
        self._constants = {tensor.parts[8][0]: _array(tensor) for tensor in graph.messages(5)}
        self._steps = [(_operator(node), node.parts[1], node.parts[2][0]) for node in graph.messages(1)]

    def __call__(self, features: Floats) -> Floats:
        values = self._constants | {self._input: features}
        with np.errstate(all="ignore"):
            for operator, inputs, output in self._steps:
                values[output] = operator(*[values[name] for name in inputs])
        return values[self._output]


def dense_network(model: bytes, width: int) -> DenseNetwork | None:
    """None for any other file, sound or not: those are onnxruntime's to judge."""
    if len(model) > _MAX_BYTES:
        return None
    try:
        network = DenseNetwork(model)
        network(np.zeros((1, width), np.float32))
    except (LookupError, TypeError, ValueError):
        return None
    return network


class _Message:
    """The fields of a protocol buffer, by number."""

    def __init__(self, data: bytes) -> None:
        self.numbers: defaultdict[int, list[int]] = defaultdict(list)
        self.parts: defaultdict[int, list[bytes]] = defaultdict(list)
        at = 0
        while at < len(data):
            tag, at = _varint(data, at)
            field, kind = divmod(tag, 8)
            value, at = _varint(data, at) if kind in (0, 2) else ({1: 8, 5: 4}[kind], at)
            if kind == 0:
                self.numbers[field].append(value)
            elif (at := at + value) > len(data):
                raise ValueError("cut short")
            else:
                self.parts[field].append(data[at - value : at])

    def messages(self, field: int) -> list["_Message"]:
        return [_Message(part) for part in self.parts[field]]


def _varint(data: bytes, start: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(data[start : start + 10]):
        value |= (byte & 127) << 7 * place
        if byte < 128:
            return value, start + place + 1
    raise ValueError("no number")


def _array(tensor: _Message) -> Floats:
    if tensor.numbers[2] != [_FLOAT] or tensor.parts[1]:
        raise ValueError("another type, or packed dimensions")
    return np.frombuffer(tensor.parts[9][0], "<f4").reshape(tensor.numbers[1])


def _operator(node: _Message) -> Callable[..., Floats]:
    (name,) = node.parts[4]
    attributes = {each.parts[1][0]: [*each.parts[2], *each.numbers[3]][0] for each in node.messages(5)}
    is_usual = _GEMM_DEFAULTS | attributes == _LINEAR_LAYER if name == b"Gemm" else not attributes
    if not is_usual or any(node.parts[7]):
        raise ValueError("other attributes, or another domain")
    return _OPERATORS[name]
