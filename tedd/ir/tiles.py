"""What the statements of a tile program mean: its operations, its ids and its barriers."""

from collections.abc import Iterable
from typing import NamedTuple

from tedd.ir import grammar as ir
from tedd.ir.effects import BARRIERS, EFFECTS, IMPLIED, SCALED_GEMM, SIGNALS, Effects
from tedd.ir.layouts import is_row_major
from tedd.ir.lengths import constant, length_of
from tedd.ir.walks import descend, expressions, walk

DEVICE_ENTRY = "tirx.device_entry"
"""The attribute around a kernel of tirx."""
TILELANG_ROOT = "tilelang_root"
"""The block around a kernel of TileLang."""
TIRX_OPERATION = "tirx.tile."
"""How TVM's names for its operations start."""
COMPOSED = "compose_op"
"""The attribute that stands for TVM 0.26's operation made of others."""
PIPELINE_STAGES, THREADS, LAYOUTS = "num_stages", "tl.launch_threads", "layout_map"
"""TileLang's annotations: that of a loop, and two of the block around a kernel."""

ID_WORDS: dict[str, tuple[ir.ThreadGroup, ir.ThreadGroup]] = {
    "cluster_id": ("cluster", "grid"),
    "cta_id": ("block", "grid"),
    "cta_id_in_cluster": ("block", "cluster"),
    "warpgroup_id": ("warpgroup", "block"),
    "warp_id": ("warp", "block"),
    "warp_id_in_wg": ("warp", "warpgroup"),
    "lane_id": ("thread", "warp"),
    "thread_id": ("thread", "block"),
    "thread_id_in_wg": ("thread", "warpgroup"),
    "cta_id_in_pair": ("block", "pair"),
}
"""tirx's words for what ids number, and in what. They are in the order of TVM's numbers."""
_POLICIES: dict[object, ir.Expr] = {1: ir.Text("FullRow", False), 2: ir.Text("FullCol", False)}
"""How TileLang's gemm shares a tile among warps."""
_WORDS = {levels: word for word, levels in ID_WORDS.items()}


def language_of(program: ir.Function | None) -> ir.TileLanguage | None:
    """None unless it has tile operations or ids, which only its own language's passes lower."""
    for stmt, _ in descend(program.body if program else ()):
        if type(stmt) is ir.TileOp:
            return stmt.language
        if type(stmt) is ir.Ids or is_kernel(stmt):
            return "tilelang" if type(stmt) is ir.Block else "tirx"
    return None


def is_kernel(stmt: ir.Stmt) -> bool:
    """Whether its body is what one launch runs."""
    if type(stmt) is ir.Block:
        return stmt.name == TILELANG_ROOT
    return type(stmt) is ir.Attr and stmt.key == DEVICE_ENTRY


def composed(settings: tuple[ir.Entry, ...], parts: ir.Statements) -> ir.Attr:
    return ir.Attr(COMPOSED, ir.Int(0, "int"), ir.Items(settings), parts)


def id_word(ids: ir.Ids) -> str:
    return _WORDS.get((ids.level, ids.within), f"{ids.level}_in_{ids.within}")


def thread_ids(stmt: ir.Stmt) -> tuple[ir.Var, ...]:
    """The variables that it defines to tell the threads of a block apart."""
    match stmt:
        case ir.Ids(ids, "thread" | "warp" | "warpgroup"):
            return ids
        case ir.Let(var, ir.Call("tl.launch_thread_idx")):
            return (var,)
    return ()


def stated_layout(buffer: ir.Buffer, block: ir.Block | None) -> ir.Expr | None:
    """None for row-major order. TileLang states layouts on the `block` that allocates them."""
    maps = (each.value for each in (block.annotations if block else ()) if each.key == LAYOUTS)
    for entry in (each for held in maps for each in held.operands):
        if isinstance(entry, ir.Entry) and entry.key in (buffer.data.name, buffer.name):
            return entry.value
    return None if is_row_major(buffer) else buffer.layout


def undeclared_views(program: ir.Function) -> dict[ir.Var, list[ir.Buffer]]:
    """By their pointer, TileLang's views: buffers that share it with one of another name."""
    declared = [each for each in program.parameters if isinstance(each, ir.Buffer)]
    used = [
        e.buffer for e in walk(*expressions(program.body)) if isinstance(e, ir.Load | ir.Region)
    ]
    for stmt, _ in descend(program.body):
        if isinstance(stmt, ir.Block):
            declared += stmt.allocations
        elif isinstance(stmt, ir.Allocate | ir.Declare | ir.Store):
            (used if isinstance(stmt, ir.Store) else declared).append(stmt.buffer)
    known = {(buffer.data, buffer.name) for buffer in declared}
    found: dict[ir.Var, list[ir.Buffer]] = {}
    for buffer in dict.fromkeys(used):
        if (buffer.data, buffer.name) not in known:
            found.setdefault(buffer.data, []).append(buffer)
    return found


def barrier_level(stmt: ir.Stmt) -> ir.ThreadGroup | None:
    """The threads that all wait for each other at `stmt`, if it is a plain barrier."""
    match stmt:
        case ir.Evaluate(ir.Call("tvm_storage_sync", [ir.Text("warp"), *_])):
            return "warp"
        case ir.Evaluate(ir.Call("tvm_storage_sync", [_, ir.Int(_, dtype), *_])) if dtype != "bool":
            return None  # TileLang's, for some of the threads.
        case ir.Evaluate(ir.Call() as call):
            word, numbers = _instruction(call), [a for a in call.args if type(a) is not ir.Text]
            is_counted = word.startswith("ptx.") and len(numbers) > 1  # For that many threads.
            return None if is_counted else BARRIERS.get(word)
    return None


def synchronizes(stmt: ir.Stmt) -> bool:
    """Whether it is a barrier, or else arrives, waits, commits or fences."""
    match stmt:
        case ir.Evaluate(ir.Call() as call):
            word = _instruction(call)
            return word in BARRIERS or word.startswith(SIGNALS)
    return False


def _instruction(call: ir.Call) -> str:
    """Text has `ptx.bar.sync()`, or `ptx.bar("sync")`, for what TVM calls "ptx.bar_sync"."""
    space, _, name = call.name.partition(".")
    if space != "ptx":
        return call.name
    words = name.replace(".", "_").split("_")
    if not words[1:]:
        words += [each.value for each in call.args if isinstance(each, ir.Text) and each.value]
    return f"ptx.{'_'.join(words)}"


def effects_of(op: ir.TileOp) -> Effects | None:
    """None for an opaque operation."""
    found = EFFECTS[op.language].get(op.name)
    if op.name == "gemm_async" and len(op.args) == len(SCALED_GEMM.parameters):
        return SCALED_GEMM
    # More arguments than we know of are those of another release, in an order of its own.
    return found if found and len(op.args) <= len(found.parameters) else None


def arguments(op: ir.TileOp) -> dict[str, ir.Expr]:
    """By their names in the table of effects. An opaque operation has none."""
    effects = effects_of(op)
    return dict(zip(effects.parameters, op.args, strict=False)) if effects else {}


def plain(value: ir.Expr) -> object:
    """A constant as Python has it, such as None, 1.0 or (0, 1). All else stays as it is."""
    match value:
        case ir.Int(number):
            return number
        case ir.Float(text):
            return float(text)
        case ir.Text(word, quoted):
            return None if word == "None" and not quoted else word
        case ir.Items(items):
            return tuple(map(plain, items))
    return value


def reads(op: ir.TileOp) -> list[ir.Region]:
    """The tiles that it reads, or that it may read if it is opaque."""
    effects, given = effects_of(op), arguments(op)
    return _regions(walk(*op.args) if effects is None else map(given.get, _read(op, effects)))


def writes(op: ir.TileOp) -> list[ir.Region]:
    """The tiles that it writes, or that it may write if it is opaque."""
    return reads(op) if effects_of(op) is None else _regions(as_stated(op).targets)


def _regions(args: Iterable[ir.Expr | None]) -> list[ir.Region]:
    return [arg for arg in dict.fromkeys(args) if isinstance(arg, ir.Region)]


def _read(op: ir.TileOp, effects: Effects) -> list[str]:
    given, names = arguments(op), effects.reads
    if effects.adds_to:
        tile, switch, off = effects.adds_to
        names += (tile,) * (switch in given and plain(given[switch]) != off)
    return [name for name in names if name in given]


class Stated(NamedTuple):
    """An operation as we write it: `verb sources -> targets (options)`."""

    sources: tuple[ir.Expr, ...]
    targets: tuple[ir.Expr, ...]
    options: tuple[ir.Entry, ...]
    """Its other arguments where they are not the defaults, and its settings."""


def verb(op: ir.TileOp) -> str:
    """Its name as the user wrote it. TileLang passes the "max" of `reduce_max` as an argument."""
    kind = arguments(op).get("kind")
    return f"{op.name}_{kind.value}" if isinstance(kind, ir.Text) else op.name


def name_of(op: ir.TileOp) -> str:
    """Such as "copy to As"; or "exp As", where it starts from no other tile."""
    if effects_of(op) is None:
        return op.name
    sources, targets = ([each.buffer.name for each in side(op)] for side in (reads, writes))
    is_in_place = set(sources[:1]) <= set(targets)
    return f"{verb(op)}{' ' if is_in_place else ' to '}{', '.join(targets)}".rstrip()


def as_stated(op: ir.TileOp) -> Stated:
    effects, given = effects_of(op), arguments(op)
    if effects is None:
        return Stated(op.args, (), op.settings)
    sources = tuple(given[name] for name in _read(op, effects) if name not in effects.defaults)
    told = (*effects.writes, *IMPLIED, "kind", *(set(effects.reads) - set(effects.defaults)))
    options = (
        ir.Entry(name, _option(name, value))
        for name, value in given.items()
        if name not in told
        and plain(value) != effects.defaults.get(name, NotImplemented)
        and (name in effects.defaults or not isinstance(value, ir.Region))
    )
    targets = tuple(given[name] for name in effects.writes if name in given)
    return Stated(sources, targets, (*options, *op.settings))


def _option(name: str, value: ir.Expr) -> ir.Expr:
    if isinstance(value, ir.Text):
        return ir.Text(value.value.removeprefix(TIRX_OPERATION), value.quoted)
    return _POLICIES.get(plain(value), value) if name == "policy" else value


def is_whole(region: ir.Region) -> bool:
    """Whether it is all of its buffer."""
    shape = region.buffer.shape
    return len(shape) == len(region.spans) and all(
        constant(span.start) == 0 and length_of(span.extent) == length_of(size)
        for span, size in zip(region.spans, shape, strict=True)
    )
