"""TVM's own `Target` for whatever tedd takes as one."""

import re
from collections.abc import Mapping
from typing import Any

import tvm

from tedd.readers.failure import refusals

_OPTION = re.compile(r"(?<!\S)--?([\w-]+)(?:[= ]+([^\s-]\S*))?")
_LISTS = ("keys", "libs", "mattr")


def live_target(described: Any, *, optimises: bool = True) -> Any:
    """With a host. LLVM refuses the same programs if it does not optimise, and far sooner."""
    with refusals():
        target = tvm.target.Target(_configuration(described))
        is_cpu = target.kind.name in ("llvm", "c")
        host = target.host or (target if is_cpu else "llvm" if has_generator("llvm") else "c")
        target, host = (tvm.target.Target(each) for each in (target, host))
        if not optimises:
            target, host = _unoptimised(target), _unoptimised(host)
        return target.with_host(host)


def has_generator(kind: str) -> bool:
    return tvm.get_global_func(f"target.build.{kind}", True) is not None


def stated_arch(target: Any) -> str | None:
    """With none, TVM fills in one that today's nvcc has dropped."""
    arch = dict(target.attrs).get("arch")
    return None if arch is None or str(arch) == "sm_50" else str(arch)


def _unoptimised(target: Any) -> Any:
    if "opt-level" not in target.kind.options:
        return target
    stated = {str(key): value for key, value in target.export().items() if key != "host"}
    return tvm.target.Target(stated | {"opt-level": 0})


def _configuration(described: Any) -> Any:
    """Today's TVM takes no options in a string, which tedd does."""
    if isinstance(described, Mapping):
        return _for_this_tvm(described)
    if not isinstance(described, str) or described.lstrip().startswith("{"):
        return described
    kind, _, options = described.strip().partition(" ")
    found: dict[str, Any] = {"tag" if "/" in kind else "kind": kind}
    for name, value in _OPTION.findall(options):
        is_number = value.isdecimal()
        found[name] = value.split(",") if name in _LISTS else int(value) if is_number else value
        found[name] = True if value == "" else found[name]
    return _for_this_tvm(found) if options else kind


def _for_this_tvm(stated: Mapping[str, Any]) -> dict[str, Any]:
    """tedd takes every limit for every kind, and a tag with options, which TVM may not."""
    named = tvm.target.Target(stated.get("kind") or stated["tag"])
    tagged = {} if "kind" in stated else {str(k): v for k, v in named.export().items()}
    known = named.kind.options
    return tagged | {k: v for k, v in stated.items() if k in known or not k.startswith("max_")}
