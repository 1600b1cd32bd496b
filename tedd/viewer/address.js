// Where the reader is, and its form in the URL fragment.
//
// A place has a `step` and a `function` (in a trace), the `path` of things opened from there (each
// a view and an id), a `view`, and the id that is `selected`. In a trace it may also `follow` an op
// or a function, and list `only` its steps. Any of them may be missing or stale.

/** A notebook's frame has no URL of its own, and must leave the notebook's history alone. */
const inFrame = location.protocol === "about:";

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const step = fields.get("step");
  return {
    step: step ? Number(step) : null,
    follow: fields.get("follow"),
    only: fields.has("follow") && fields.get("steps") !== "all",
    function: fields.get("function"),
    path: fields.getAll("open").map((part) => {
      const [view, id] = part.split(".");
      return { view, id };
    }),
    view: fields.get("view"),
    selected: fields.get("select"),
  };
}

function fragmentOf(place) {
  const fields = [
    ["step", place.step],
    ["follow", place.follow],
    ["steps", place.follow !== null && !place.only ? "all" : null],
    ["function", place.function],
    ...place.path.map(({ view, id }) => ["open", `${view}.${id}`]),
    ["view", place.view],
    ["select", place.selected],
  ];
  return `#${new URLSearchParams(fields.filter(([, value]) => value !== null))}`;
}

/** With `remember`, the browser's Back button returns to the place before. */
function writeAddress(place, remember) {
  const fragment = fragmentOf(place);
  if (inFrame || fragment === location.hash) return;
  if (remember) location.assign(fragment);
  else location.replace(fragment);
}
