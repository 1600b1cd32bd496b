// What the mouse and the keyboard do, and the start of the page.

const ZOOM_STEP = 1.25;

function connectButtons(explorer) {
  const { viewport } = explorer;
  const actions = {
    "zoom-in": () => viewport.zoom(ZOOM_STEP),
    "zoom-out": () => viewport.zoom(1 / ZOOM_STEP),
    scale: () => viewport.zoom(1 / viewport.scale),
    fit: () => viewport.fit(),
    next: () => explorer.search.cycle(1),
    previous: () => explorer.search.cycle(-1),
    download: () => {
      download(`${explorer.place.view}.svg`, explorer.scene.picture.file(), "image/svg+xml");
    },
    sidebar: () => {
      byId("panel").hidden = !byId("panel").hidden;
      byId("sidebar").ariaPressed = !byId("panel").hidden;
    },
  };
  for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
  byId("functions").addEventListener("change", ({ target }) => explorer.goToFunction(target.value));
  byId("siblings").addEventListener("change", ({ target }) => explorer.goToSibling(target.value));
}

function connectPicture(explorer) {
  const idAt = (event) => event.target.closest("[data-id]")?.dataset.id ?? null;
  for (const area of [byId("canvas"), byId("listing"), byId("code")]) {
    area.addEventListener("click", (event) => {
      if (event.target.closest("button")) return;
      if (area.id === "canvas" && explorer.viewport.dragged) return;
      if (event.target.closest(".opener")) explorer.open(idAt(event));
      else explorer.select(idAt(event), { reveal: false });
    });
    area.addEventListener("dblclick", (event) => explorer.open(idAt(event)));
  }
}

function connectSearch(explorer) {
  const box = byId("search");
  box.addEventListener("input", () => explorer.search.typed());
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter") explorer.search.cycle(event.shiftKey ? -1 : 1);
    if (event.key !== "Escape") return;
    box.value = "";
    explorer.search.typed();
    box.blur();
  });
}

function keyActions(explorer) {
  const press = (id) => () => byId(id).click();
  const tab = (number) => () => byId("tabs").children[number]?.click();
  const back = () => {
    const { selected, path } = explorer.place;
    if (selected !== null) explorer.select(null);
    else if (path.length) explorer.close(path.length - 1);
  };
  return new Map([
    ["[", () => stepBy(explorer, -1)],
    ["]", () => stepBy(explorer, 1)],
    ["+", press("zoom-in")],
    ["=", press("zoom-in")],
    ["-", press("zoom-out")],
    ["0", press("scale")],
    ["f", press("fit")],
    ["t", press("theme")],
    ["p", press("sidebar")],
    ...[1, 2, 3, 4, 5].map((number) => [String(number), tab(number - 1)]),
    ["z", () => explorer.scene.picture.toggle?.(explorer.place.selected)],
    [",", press("earlier")],
    [".", press("later")],
    ["/", () => byId("search").select()],
    ["j", () => walk(explorer, 1)],
    ["k", () => walk(explorer, -1)],
    ["enter", () => explorer.open(explorer.place.selected)],
    ["escape", back],
  ]);
}

/** Focus leaves whichever button had it, so that Enter opens the selection. */
function walk(explorer, direction) {
  document.activeElement.blur();
  explorer.cycle(explorer.drawnIds(), direction);
}

function connectKeys(explorer) {
  const actions = keyActions(explorer);
  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    const taken = `#search, #follow, select${key === "enter" ? ", button, summary, a" : ""}`;
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest(taken)) return;
    if (!actions.has(key)) return;
    event.preventDefault();
    actions.get(key)(event);
  });
}

/** A notebook may load its frames while they are hidden, when nothing can be measured. */
function untilShown(element) {
  return new Promise((resolve) => {
    const check = () => element.clientWidth && resolve();
    if (element.clientWidth) resolve();
    else new ResizeObserver(check).observe(element);
  });
}

async function start() {
  byId("app").hidden = false;
  await untilShown(byId("app"));
  const explorer = new Explorer(await unpack(packCount - 1));
  await explorer.go(readAddress());
  for (const connect of [connectButtons, connectPicture, connectSearch, connectKeys, connectArrows]) {
    connect(explorer);
  }
  addEventListener("hashchange", () => {
    const ours = location.hash === fragmentOf(explorer.place);
    if (!ours) explorer.go(readAddress());
  });
}

start().catch((error) => {
  showNotices([
    `This page cannot start (${error.message}). It needs a browser from 2023 or later.`,
  ]);
  throw error;
});
