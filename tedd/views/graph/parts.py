"""The parts of a scene that open to a picture of their own: groups, and the blocks of repeats."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tedd.analysis.graph.repeats import Repeat
from tedd.model.graph import GROUPS, LEAVES, node_id
from tedd.views.graph import wording
from tedd.views.graph.scene import OpenBlock, Part, Scene, repeat_id

_MOST_UNFOLDED = 150
"""The nodes that an opened repeat shows at once, if that is more than one block."""


class Opening(NamedTuple):
    title: str
    of: str
    """The id of what is opened. A long repeat has several openings."""
    part: Part
    opener: Scene


def openings_of(scene: Scene) -> Iterator[tuple[str, Opening]]:
    graph = scene.graph
    for repeat in scene.drawn_repeats:
        yield from _blocks(scene, repeat)
    for node in () if scene.is_listing else scene.shown:  # There its body follows it.
        owner = node.index if node.kind in GROUPS else scene.whole.definitions.get(node.callee)
        if owner is not None:
            part = _part(scene, range(owner + 1, graph.ends[owner]))
            if part.members:
                yield node.id, Opening(wording.title(node), node.id, part, scene)


def part_scene(part: Part, is_listing: bool) -> Scene:
    whole, members = part.whole, part.members
    if is_listing:
        return Scene(whole.graph, shapes=whole.shapes, is_listing=True, part=part)
    repeats = [] if part.blocks else [r for r in whole.repeats if r.rounds[0][0] in members]
    closed = {index for index in members if index in whole.closed}
    return Scene(whole.graph, repeats, closed=closed, shapes=whole.shapes, part=part)


def held_ids(scene: Scene) -> list[str]:
    """What a part's picture shows or opens to. It only names its neighbours."""
    return [*(node.id for node in scene.nodes), *map(repeat_id, scene.repeats)]


def hidden_ids(opened: Scene, opener: Scene) -> list[str]:
    """Of those, what the scene that it is opened from does not show."""
    hidden = opener.stand_ins
    repeats = (r for r in opened.repeats if r.rounds[0][0] in hidden)
    return [
        *(node_id(n.index) for n in opened.nodes if n.index in hidden),
        *map(repeat_id, repeats),
    ]


def _blocks(scene: Scene, repeat: Repeat) -> Iterator[tuple[str, Opening]]:
    count, key = len(repeat.rounds), repeat_id(repeat)
    step = max(1, _MOST_UNFOLDED // len(repeat.rounds[0]))
    for start in range(0, count, step):
        end = min(start + step, count)
        blocks = [
            OpenBlock(wording.block_title(repeat, n), sorted(repeat.rounds[n]))
            for n in range(start, end)
        ]
        which = f"{start + 1} to {end}" if end - start > 1 else f"number {end}"
        title = f"all {count} blocks" if end - start == count else f"{which} of {count} blocks"
        part = _part(scene, (index for block in blocks for index in block.members), blocks)
        yield f"{key}_{start + 1}" if start else key, Opening(title, key, part, scene)


def _part(scene: Scene, indices: Iterable[int], blocks: Sequence[OpenBlock] = ()) -> Part:
    nodes = scene.graph.nodes
    return Part(scene.whole, frozenset(n for n in indices if nodes[n].kind not in LEAVES), blocks)
