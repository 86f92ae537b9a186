"""A trained network as a self-contained ONNX file."""

import logging
import warnings
from collections.abc import Mapping

import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass

from models.demand.model import INPUT_NAME, OUTPUT_NAME
from models.training.network import Network

OPSET = 18


def to_onnx(network: Network, metadata: Mapping[str, str]) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    # With an example of one row the exporter would fix the batch size.
    example = torch.zeros(2, network.layout.width)
    # Its warnings are about torch's own internals.
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (example,),
            input_names=[INPUT_NAME],
            output_names=[OUTPUT_NAME],
            dynamic_shapes=({0: "items"},),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    # Each node carries the stack trace that made it, with the paths of this machine.
    ClearMetadataAndDocStringPass()(program.model)
    model = program.model_proto
    for value in (*model.graph.input, *model.graph.output, *model.graph.value_info, *model.graph.initializer):
        value.ClearField("metadata_props")
    for key, text in metadata.items():
        model.metadata_props.add(key=key, value=text)
    return bytes(model.SerializeToString())
