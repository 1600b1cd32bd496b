"""A view as DOT, SVG and text, whether it is a diagram, a listing or a sketch."""

from typing import cast

from tedd.base.gc_pause import gc_paused
from tedd.render.dot import to_dot
from tedd.render.economy import affordable
from tedd.render.text import to_text
from tedd.views.prose import Prose
from tedd.views.view import CODE, MEMORY, Sketched, View


@gc_paused()
def dot_of(view: View) -> str:
    if view.name == MEMORY:
        from tedd.render.sketch import sketch_dot

        return sketch_dot(cast(Sketched, view).sketch())
    if view.name != CODE:
        return to_dot(affordable(view.diagram()))
    from tedd.render.code.dot import listing_dot
    from tedd.render.code.typeset import typeset

    return listing_dot(typeset(view.listing()))


def svg_of(view: View, timeout: float | None) -> str:
    from tedd.render.code.svg import listing_svg
    from tedd.render.code.typeset import typeset
    from tedd.render.sheets import to_svg
    from tedd.render.sketch import sketch_svg

    with gc_paused():
        if view.name == CODE:
            return listing_svg(typeset(view.listing()))
        if view.name == MEMORY:
            return sketch_svg(cast(Sketched, view).sketch())
        diagram = affordable(view.diagram())
    return to_svg(diagram, timeout)


def prose_of(view: View) -> Prose:
    if view.name != CODE:
        return to_text(view.outline(), view.marks())
    from tedd.render.code.text import listing_text

    return listing_text(view.listing())
