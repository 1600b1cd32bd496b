"""Reading TVMScript, as one long model and as many kernels."""

from functools import partial

from benchmarks.measure import report, report_growth, seconds
from tests.readers.script.support import sample
from tests.texts import from_text

_TYPE = 'R.Tensor((1, n, 4096), dtype="float16")'


def _module(calls: int, kernels: int) -> str:
    kernel = sample("model").partition("    @T")[2].partition("    @R")[0]
    lines = ["@I.ir_module", "class Module:"]
    lines += ["    @T" + kernel.replace("negate", f"kernel{n}") for n in range(kernels)]
    lines += ["    @R.function", f"    def main(v0: {_TYPE}):", "        n = T.int64()"]
    lines += [
        f"        v{n + 1}: {_TYPE} = R.call_tir(cls.kernel{n % kernels}, (v{n},), out_ty={_TYPE})"
        for n in range(calls)
    ]
    return "\n".join([*lines, f"        return v{calls}"])


def growth() -> None:
    for name, calls, kernels in (("one model", 3_400, 3), ("many kernels", 900, 900)):
        texts = [_module(calls * times, kernels * times) for times in (1, 10)]
        small, large = (partial(from_text, text, "dump") for text in texts)
        report_growth(f"TVMScript, {name}, at 10x the size", small, large)
        (took,) = seconds(large, rounds=1)
        size = f"{len(texts[1]) / 1e6:.1f} MB"
        report(f"TVMScript, {name}, {size}", f"{took:.1f} s", "< 5", took < 5, "")
