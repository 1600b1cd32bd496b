// The arrow keys act on what has the focus.

const PAN_STEP = 80;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function stepBy(explorer, direction) {
  const { timeline, wanted } = explorer;
  if (timeline) explorer.goToStep(timeline.neighbour(wanted.step, direction));
}

/** The neighbour of `current` among `items` takes the focus. */
function focusBeside(current, items, direction) {
  const next = items[items.indexOf(current) + direction];
  next?.focus();
  return next;
}

function moveByArrow(explorer, { target, shiftKey }, [right, down]) {
  const { timeline, viewport, scene } = explorer;
  // Nothing in the side panel moves sideways.
  const scrolled = target.closest(right ? ".code, #listing, #tables" : ".code, #listing, section");
  const isLoose = !scrolled && !target.closest("#canvas");
  const list = target.closest("#panel ul, #tables tbody");
  if (target.closest("#tabs") && right) {
    focusBeside(target, [...byId("tabs").children], right)?.click();
  } else if (list && down) {
    const buttons = [...list.children].map((row) => row.querySelector("button:enabled"));
    focusBeside(target.closest("li, tr").querySelector("button"), buttons.filter(Boolean), down);
  } else if (timeline && isLoose && !shiftKey) {
    stepBy(explorer, right + down);
  } else if (scrolled ?? scene.picture.container) {
    (scrolled ?? scene.picture.container).scrollBy(right * PAN_STEP, down * PAN_STEP);
  } else {
    viewport.pan(-right * PAN_STEP, -down * PAN_STEP);
  }
}

function connectArrows(explorer) {
  addEventListener("keydown", (event) => {
    if (!Object.hasOwn(ARROWS, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    const [right, down] = ARROWS[event.key];
    const isSearch = event.target.id === "search";
    if (event.target.closest("select, #round, #follow") || (isSearch && right)) return;
    event.preventDefault();
    if (isSearch) explorer.search.cycle(down);
    else moveByArrow(explorer, event, [right, down]);
  });
}
