// What a selection is related to, and what it becomes in another view.

const RELATIONS = [
  ["producers", "producer", "Producers"],
  ["consumers", "consumer", "Consumers"],
  ["lineage", "lineage", "Lineage"],
];

/** The role of each id that selecting `id` lights up. `others` share in its finding. */
function rolesAround(id, details, picture, others) {
  const roles = new Map();
  if (id === null) return roles;
  for (const other of others) roles.set(other, "involved");
  for (const [field, role] of RELATIONS) {
    for (const other of details[id][field]) roles.set(other, role);
  }
  roles.set(drawnFor(id, details, picture), "selected");
  return roles;
}

/** `id`, or its stage where this view leaves out loops, relations or tensors. */
function drawnFor(id, details, picture) {
  if (picture.has(id)) return id;
  const stage = id.replace(/(?:IterVar|Tensor|[A-Za-z]+_Relation)_(\d+)_\d+$/, "Stage_$1");
  return Object.hasOwn(details, stage) ? stage : id;
}

/**
 * The id in another view's details of the thing that is `id` in `from`, or null. A schedule keeps
 * its ids. A graph is renumbered when its layers are merged, but its names are unique and stay.
 */
function counterpart(id, from, to) {
  if (id === null) return null;
  const { title } = from[id];
  if (to[id]?.title === title) return id;
  if (!/(Node|Repeat)_\d+$/.test(id)) return null;
  const candidates = Object.keys(to).filter((each) => sideOf(each) === sideOf(id));
  const named = (name) => candidates.find((each) => to[each].title === name);
  const holder = () => candidates.find((each) => to[each].parts.includes(title));
  return named(title) ?? holder() ?? named(from[id].parts[0]) ?? null;
}

/** In a diff, "before" or "after". */
function sideOf(id) {
  return id.match(/^(before|after)_/)?.[1];
}
