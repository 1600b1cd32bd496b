"""A published model, as TVM's own importer gives it."""

from typing import Any

from benchmarks.measure import silence


def minilm() -> Any:
    """Xenova's ONNX export of all-MiniLM-L6-v2. The first call downloads it, which is 90 MB."""
    import onnx
    from huggingface_hub import hf_hub_download
    from tvm.relax.frontend.onnx import from_onnx

    with silence():
        return from_onnx(onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")))
