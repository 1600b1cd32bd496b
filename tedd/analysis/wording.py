"""The few phrases that pictures, findings and changes all use, so that they agree."""

from collections.abc import Iterable

from tedd.model.schedule import Kernel, Path, ScheduleData, Size, Tensor


def size_text(size: Size) -> str:
    return "?" if size is None else str(size)


def shape_text(shape: Iterable[Size]) -> str:
    return f"[{', '.join(map(size_text, shape))}]"


def bytes_text(count: int) -> str:
    """Such as "72 B" or "4 KiB". A rounded figure starts with "≈"."""
    for unit, scale in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if count >= scale:
            hundredths, rest = divmod(count * 100 + scale // 2, scale)
            number = f"{hundredths // 100}.{hundredths % 100:02}".rstrip("0").rstrip(".")
            return f"{'' if rest == scale // 2 else '≈'}{number} {unit}"
    return f"{count} B"


def seconds_text(seconds: float) -> str:
    """Three digits, as in "1.25 s", "31.0 ms" or "4.10 µs"."""
    for unit, scale in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if (value := seconds / scale) >= 0.9995 or unit == "µs":
            break
    return f"{value:,.{0 if value >= 99.95 or not value else 1 if value >= 9.995 else 2}f} {unit}"


def tensor_bytes(tensor: Tensor) -> str:
    """The size of a tensor's buffer, or nothing where it has none or it is unknown."""
    if tensor.bytes is None:
        return f"{tensor.bytes_formula} B (symbolic)" if tensor.bytes_formula else ""
    return ("at least " if tensor.at_least else "") + bytes_text(tensor.bytes)


def launch_text(kernel: Kernel) -> str:
    text = f"grid {_dimensions(kernel.grid)} · block {_dimensions(kernel.block)}"
    if kernel.shared_bytes is None:
        return f"{text} · shared size not constant or unknown"
    if kernel.lowered_for:
        shared = f" · shared {bytes_text(kernel.shared_bytes)}" if kernel.shared_bytes else ""
        return f"{text}{shared} · for {kernel.lowered_for}"
    if kernel.shared_bytes or kernel.at_least:
        least = "at least " if kernel.at_least else ""
        return f"{text} · shared {least}{bytes_text(kernel.shared_bytes)} before reuse"
    return text


def _dimensions(sizes: tuple[Size, ...]) -> str:
    while len(sizes) > 1 and sizes[-1] == 1:
        sizes = sizes[:-1]
    return "×".join(f"({size})" if " " in str(size) else size_text(size) for size in sizes)


def loop_name(schedule: ScheduleData, path: Path) -> str:
    """A loop with its stage, such as "C.k.outer". Those of a tile program belong to no stage."""
    if schedule.language:
        return schedule.itervar(path).name
    return f"{schedule.stages[path[0]].name}.{schedule.itervar(path).name}"


def listed(names: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
