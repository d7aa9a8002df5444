"""Running an ONNX model in a runtime that is not ours, as the oracle of an import or an export."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from neurosil.core.errors import InputError
from neurosil.exchange.onnx_quantised import QONNX_DOMAINS, quant
from neurosil.exchange.onnx_values import Array


def is_qonnx(model: onnx.ModelProto) -> bool:
    return any(node.domain in QONNX_DOMAINS for node in model.graph.node)


def oracle_name(model: onnx.ModelProto) -> str:
    return "ONNX's reference evaluator" if is_qonnx(model) else "onnxruntime"


def run(model: onnx.ModelProto, feeds: Sequence[Mapping[str, Array]]) -> list[Sequence[Array]]:
    """All the model's outputs, for each batch of inputs."""
    try:
        session = _reference(model) if is_qonnx(model) else _runtime(model)
        with np.errstate(all="ignore"):
            return [session.run(None, feed) for feed in feeds]
    except MemoryError:
        raise
    except Exception as error:  # neither runtime has a base class for its errors
        raise InputError(f"{oracle_name(model)} cannot run it: {' '.join(str(error).split())[:300]}") from error


def _runtime(model: onnx.ModelProto) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Its rewrites take longer than our few rows do, and some change a quantised model's arithmetic.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=0)


def _reference(model: onnx.ModelProto) -> Any:
    """onnxruntime does not know QONNX's nodes, and ONNX's own evaluator can be taught them."""
    from onnx.reference import ReferenceEvaluator
    from onnx.reference.op_run import OpRun

    def integer(_: Any, *inputs: Array, signed: int = 1, narrow: int = 0, rounding_mode: str = "ROUND") -> tuple[Array]:
        x, step, zero, bits = inputs
        return (quant(x, step, zero, bits, signed, narrow, rounding_mode),)

    def bipolar(_: Any, x: Array, step: Array) -> tuple[Array]:
        return (np.where(x >= 0, step, -step),)

    kinds = {"Quant": integer, "IntQuant": integer, "BipolarQuant": bipolar}
    taught = [
        type(kind, (OpRun,), {"op_domain": domain, "_run": apply})
        for kind, apply in kinds.items()
        for domain in QONNX_DOMAINS
    ]
    opsets = dict.fromkeys(QONNX_DOMAINS, 1) | {opset.domain: opset.version for opset in model.opset_import}
    return ReferenceEvaluator(model.graph, opsets=opsets, new_ops=taught)
