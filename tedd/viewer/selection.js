// What a selection is related to, and what it becomes in another view.

const RELATIONS = [
  ["producers", "producer", "Producers"],
  ["consumers", "consumer", "Consumers"],
  ["lineage", "lineage", "Lineage"],
];

/** The role of each id that selecting `id` lights up. `others` share in its finding. */
function rolesAround(id, scene, others) {
  const roles = new Map();
  if (id === null) return roles;
  for (const other of others) roles.set(foldedInto(other, scene), "involved");
  for (const [field, role] of RELATIONS) {
    for (const other of scene.facts.details[id][field]) roles.set(foldedInto(other, scene), role);
  }
  roles.set(drawnFor(id, scene), "selected");
  return roles;
}

/** `id`, or the repeat or group that hides it. */
function foldedInto(id, { facts, hidden }) {
  return hidden.has(id) ? ownerOf(hidden.get(id), facts.openings[hidden.get(id)]) : id;
}

/** The same, or its stage where this view leaves out loops, relations or tensors. */
function drawnFor(id, scene) {
  if (scene.picture.has(id)) return id;
  const stage = id.replace(/(?:IterVar|Tensor|[A-Za-z]+_Relation)_(\d+)_\d+$/, "Stage_$1");
  return foldedInto(Object.hasOwn(scene.facts.details, stage) ? stage : id, scene);
}

/**
 * The id in another view's details of the thing that is `id` in `from`, or null. A schedule keeps
 * its ids. A graph is renumbered when its layers are merged, but its names are unique and stay.
 */
function counterpart(id, from, to) {
  if (id === null) return null;
  const { title } = from[id];
  if (!/Node_\d+$/.test(id)) return to[id]?.title === title ? id : null;
  const onSide = (details) => Object.keys(details).filter((each) => sideOf(each) === sideOf(id));
  const named = (name, details) => onSide(details).find((each) => details[each].title === name);
  const holder = onSide(to).find((each) => to[each].parts.includes(title));
  const isNewLayer = holder && !named(to[holder].title, from);
  return isNewLayer ? holder : (named(title, to) ?? named(from[id].parts[0], to) ?? null);
}

/** In a diff, "before" or "after". */
function sideOf(id) {
  return id.match(/^(before|after)_/)?.[1];
}
