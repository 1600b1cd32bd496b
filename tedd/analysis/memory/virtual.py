"""Virtual threads are interleaved in one real thread, which does once what they all do alike."""

from dataclasses import replace

from tedd.analysis.checks.code import substituted
from tedd.analysis.memory.addresses import expr_of, variables_in
from tedd.analysis.memory.references import Context, Holding, Reference
from tedd.ir import grammar as ir
from tedd.ir.lengths import as_expr


def across_virtual_threads(references: list[Reference]) -> list[Reference]:
    """With one round for each virtual thread that a stage does not depend on, as a tile's fetch."""
    by_stage: dict[int, list[Reference]] = {}
    for each in references:
        by_stage.setdefault(each.context.stage, []).append(each)
    written_by: dict[Holding, set[ir.Var]] = {}
    once: dict[Reference, Reference] = {}
    for own in by_stage.values():
        virtual = {
            level.var
            for each in own
            for level in each.context.levels
            if level.extent != 1 and (level.thread or "").startswith("vthread")
        }
        if not virtual:
            continue
        used = virtual.intersection(set().union(*(_varying(each, written_by) for each in own)))
        for each in own:
            if each.kind == "write":
                written_by.setdefault(each.holding, set()).update(used)
            if virtual != used:
                once[each] = _in_first(each, virtual - used)
    return [once.get(each, each) for each in references]


def _varying(reference: Reference, written_by: dict[Holding, set[ir.Var]]) -> set[ir.Var]:
    context = reference.context
    if reference.indices is None:
        return set(context.extents)
    exprs = (*map(expr_of, reference.simplified), *context.tests)
    return written_by.get(reference.holding, set()).union(*map(variables_in, exprs))


def _in_first(reference: Reference, threads: set[ir.Var]) -> Reference:
    zeros: dict[ir.Expr, ir.Expr] = dict.fromkeys(threads, as_expr(0))

    def fixed(exprs: tuple[ir.Expr, ...]) -> tuple[ir.Expr, ...]:
        return tuple(substituted(each, zeros) for each in exprs)

    def within(context: Context) -> Context:
        levels = (replace(e, extent=1) if e.var in threads else e for e in context.levels)
        return replace(context, levels=tuple(levels), guards=fixed(context.guards))

    return replace(
        reference,
        context=within(reference.context),
        indices=reference.indices and fixed(reference.indices),
        branches=fixed(reference.branches),
        computed_in=reference.computed_in and within(reference.computed_in),
    )
