"""One device's scaling, kNN and Q values as a graph that plain onnxruntime runs."""

import json
from collections.abc import Sequence

import numpy as np
import onnx

from models.states import NEAREST, States
from models.xmeans import Points

_GRAPH = """
<ir_version: 8, opset_import: ["" : 18], producer_name: "rat-agent", model_version: 1>
selection (float[batch, {features}] features) => (int64[batch] state, float[batch, {networks}] q) {{
    centred = Sub(features, centre)
    scaled = Div(centred, scale)
    queries = Unsqueeze(scaled, axis_1)
    offsets = Sub(points, queries)
    distances = ReduceSumSquare <keepdims = 0> (offsets, axis_2)
    nearest_distances, nearest = TopK <largest = 0> (distances, k)
    votes = Gather(labels, nearest)
    first, second, third = Split <axis = 1, num_outputs = 3> (votes)
    outvoted = Equal(second, third)
    winner = Where(outvoted, second, first)
    state = Squeeze(winner, axis_1)
    q = Gather(q_of_state, state)
}}
"""


def qtable_as_onnx(states: States, q: Points, features: Sequence[str], networks: Sequence[str]) -> bytes:
    """For the first device of `states`, with `q` by network and state. The metadata names the columns."""
    model = onnx.parser.parse_model(_GRAPH.format(features=len(features), networks=len(networks)))
    constants = {
        "centre": states.centre[0],
        "scale": states.scale[0],
        "points": states.points[0],
        "labels": states.labels[0],
        "q_of_state": q.T.astype(np.float32),
        "k": np.array([NEAREST], np.int64),
        "axis_1": np.array([1], np.int64),
        "axis_2": np.array([2], np.int64),
    }
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, name) for name, v in constants.items())
    onnx.helper.set_model_props(model, {"features": json.dumps(features), "networks": json.dumps(networks)})
    onnx.checker.check_model(model, full_check=True)
    content: bytes = model.SerializeToString()
    return content
