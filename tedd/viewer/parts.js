// The parts of a graph: its groups, and the blocks of its repeats.
//
// A part has the ids and the details of the whole. Its opening says which ids it `holds`, which of
// those the picture around it `hides`, and what it is the inside `of`.

const isPart = (opening) => Boolean(opening?.holds);
const withoutSide = (id) => id.replace(/^(before|after)_/, "");
const onSideOf = (other, id) => (sideOf(other) ? `${sideOf(other)}_${id}` : id);

/** The id of what the opening under `key` belongs to. */
function ownerOf(key, opening) {
  return isPart(opening) ? onSideOf(key, opening.of) : key;
}

/** The keys of what `id` opens to. A long repeat opens a few blocks at a time. */
function openingsOf(id, openings) {
  if (!Object.hasOwn(openings, id)) return [];
  return Object.keys(openings).filter((key) => ownerOf(key, openings[key]) === id);
}

/** For each id that a view folds away, the key of the opening that leads to it. */
function hiddenIn(openings) {
  const entries = Object.entries(openings).reverse();
  return new Map(entries.flatMap(([key, { hides = [] }]) => hides.map((id) => [onSideOf(key, id), key])));
}

/** The next place on the way to where `id` is drawn, or null if that is here or nowhere. */
function wayTo(id, place, { opening, hidden }) {
  if (isPart(opening) && !opening.holds.includes(id)) {
    const last = place.path.at(-1);
    const path = place.path.slice(0, -1);
    return { ...place, path, view: last.view, selected: onSideOf(last.id, id) };
  }
  if (!hidden.has(id)) return null;
  const path = [...place.path, { view: place.view, id: hidden.get(id) }];
  const view = place.view === "code" ? "code" : null;
  return { ...place, path, view, selected: withoutSide(id) };
}

/** The menu that leads from some blocks of a repeat to the others. */
function showSiblings(siblings, place) {
  const options = siblings.map(({ key, title }) => html("option", { value: key }, title));
  fill(byId("siblings"), options).hidden = siblings.length < 2;
  byId("siblings").value = place.path.at(-1)?.id;
}
