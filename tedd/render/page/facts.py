"""What the page's panel says of a view: its findings, its changes and its details."""

from collections.abc import Mapping

from tedd.model.finding import Finding
from tedd.render.page.packs import Json, Packs
from tedd.render.quoting import visible
from tedd.views.diagram import Detail, Line
from tedd.views.diff.view import DiffView
from tedd.views.view import View


def findings_of_view(view: View) -> list[Json]:
    return list(map(_finding, view.findings))


def changes_of_view(view: View) -> list[Json]:
    """A diff's outline is its list of changes, each with the id that it has in this view."""
    lines = view.outline() if isinstance(view, DiffView) and view.changes else []
    return list(map(_change, lines))


def packed_details(details: Mapping[str, Detail], packs: Packs) -> Json:
    return {
        "ids": packs.put_list(details),
        "packs": packs.put_list(packs.put(_detail(d)) for d in details.values()),
    }


def _finding(finding: Finding) -> Json:
    return {
        "kind": finding.severity,
        "heading": finding.code,
        "message": visible(finding.message),
        "ids": finding.ids,
    }


def _change(line: Line) -> Json:
    message, remark = visible(line.text), visible(line.remark)
    ids = [line.id] if line.id else []
    return {"kind": "changed", "message": message, "remark": remark, "ids": ids}


def _detail(detail: Detail) -> Json:
    """Without the fields that are empty."""
    shown = detail._replace(
        title=visible(detail.title),
        within=visible(detail.within),
        facts=[fact._replace(text=visible(fact.text)) for fact in detail.facts],
        parts=list(map(visible, detail.parts)),
    )
    return {name: value for name, value in shown._asdict().items() if value}
