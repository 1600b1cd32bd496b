"""Listings as the page has them. The versions of a function share the lines that they can."""

from tedd.render.page.packs import Json, Packs
from tedd.render.quoting import one_line, visible
from tedd.views.code.compare import differing
from tedd.views.code.words import code_words
from tedd.views.listing import Listing, Passage, SideBySide


def packed_listing(listing: Listing, packs: Packs) -> int:
    lines = []
    for line in listing.lines:
        words = code_words(one_line(line.text), listing.language, listing.values)
        margin = [(one_line(aside.text), int(aside.is_costly)) for aside in line.margin]
        lines.append(packs.put([[w if w.kind else w.text for w in words], margin, line.tone]))
    marks = listing.marks_by_line().items()
    return packs.put(
        {
            "lines": packs.put_list(lines),
            "depths": [line.depth for line in listing.lines],
            "ids": packs.put_list([line.id for line in listing.lines]),
            "values": packs.put_list(
                [(one_line(name), key) for name, key in listing.values.items()]
            ),
            "marks": {n: [(m.kind, visible(m.text)) for m in each] for n, each in marks},
            "captions": list(map(visible, listing.captions)),
        }
    )


def passages_of(pair: SideBySide) -> list[Json]:
    return [_passage(pair, passage) for passage in pair.passages]


def _passage(pair: SideBySide, passage: Passage) -> Json:
    left, right, kind = passage
    found: Json = {"kind": kind, "sizes": (len(left), len(right))}
    if kind == "changed":
        texts = (
            (one_line(pair.before.lines[i].text), one_line(pair.after.lines[j].text))
            for i, j in zip(left, right, strict=True)
        )
        found["ends"] = [_ends(old, differing(old, new)[0]) for old, new in texts]
    return found


def _ends(text: str, stressed: range) -> list[int]:
    """The lengths of what both lines begin and end with, as a script counts them."""
    ends = text[: stressed.start], text[stressed.stop :]
    return [len(end.encode("utf-16-le")) // 2 for end in ends]
