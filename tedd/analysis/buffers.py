"""The bytes of a tensor's buffer, in the one way that TE and TensorIR share."""

from collections.abc import Iterable
from dataclasses import replace

from tedd.ir.lengths import Length, byte_count
from tedd.ir.printer import size_of, text_of
from tedd.ir.sums import amount, as_length, terms_of, total
from tedd.model.schedule import Tensor


def bytes_of(dtype: str, extents: Iterable[Length]) -> tuple[int | None, str | None]:
    """A tensor's `bytes` and `bytes_formula`, in a buffer of these extents."""
    if not dtype:  # That of a buffer which an excerpt does not define.
        return None, None
    size = size_of(byte_count(dtype, map(_tidied, extents)))
    return (None, size) if isinstance(size, str) else (size if size >= 0 else None, None)


def _tidied(extent: Length) -> Length:
    """With its like terms gathered, where that is shorter."""
    if isinstance(extent, int):
        return extent
    gathered = as_length(total(terms_of(amount(extent)).items()))
    return min(extent, gathered, key=lambda each: len(text_of(each)))


def widened(tensor: Tensor) -> Tensor:
    """Lowering may hold bfloat16 as float32 in a buffer of its own."""
    if tensor.region is None or not tensor.dtype.startswith("bfloat16"):
        return tensor
    notes = (*tensor.size_notes, "may be widened to float32")
    return replace(tensor, at_least=True, size_notes=notes)
