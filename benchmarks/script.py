"""Reading TVMScript, as one long model and as many kernels."""

from functools import partial

from benchmarks.measure import report, seconds
from tests.readers.script.support import sample
from tests.texts import from_text

_TYPE = 'R.Tensor((1, n, 4096), dtype="float16")'
_TO_PLANNED = """LegalizeOps RewriteDataflowReshape ToNonDataflow RemovePurityChecking
CallTIRRewrite StaticPlanBlockMemory LowerAllocTensor KillAfterLastUse"""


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


def _llama(layers: int, passes: str = "") -> str:
    from tvm import relax

    from tests.cases.llama import llama

    module = llama(layers)
    for name in passes.split():
        module = getattr(relax.transform, name)()(module)
    return str(module.script())


def growth() -> None:
    for name, make in {
        "Llama": lambda times: _llama(82 * times),
        "Llama with its memory planned": lambda times: _llama(43 * times, _TO_PLANNED),
        "one model": lambda times: _module(3_400 * times, 3),
        "many kernels": lambda times: _module(1_000 * times, 1_000 * times),
    }.items():
        texts = [make(1), make(10)]
        small, large = seconds(*(partial(from_text, text, "dump") for text in texts), rounds=3)
        size, ratio = f"{len(texts[1]) / 1e6:.1f} MB", large / small
        report(f"TVMScript, {name}, {size}", f"{large:.1f} s", "< 5", large < 5, "")
        detail = f"{small:.3f} s -> {large:.3f} s"
        report(f"TVMScript, {name}, at 10x the size", f"{ratio:.1f}x", "<= 13", ratio <= 13, detail)
    (took,) = seconds(lambda: dict(from_text(texts[0], "dump").kernels), rounds=1)
    size = f"{len(texts[0]) / 1e6:.1f} MB"
    report(f"TVMScript, every kernel looked at, {size}", f"{took:.1f} s", "", None, "")
