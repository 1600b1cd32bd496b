// The search box: it looks in the view, then in all else that the page has, and goes to the match.

const LISTED_MATCHES = 50;

class Search {
  /** Each has a `title`, its `place`, and `where` that is if not in the view searched from. */
  hits = [];
  #current = -1;
  /** Where the reader was before the search took them anywhere, and the rest as seen from there. */
  #origin = null;
  #further = null;
  #asked = null;
  #searchables = new Map();

  constructor(explorer) {
    this.explorer = explorer;
  }

  /** The reader has gone somewhere themselves, or has emptied the box. */
  restart() {
    const { place, scene } = this.explorer;
    [this.#origin, this.#further] = [{ place, scene }, null];
    return this.#find(false);
  }

  async typed() {
    await this.explorer.busyWith(byId("search").value.trim() ? this.#find(true) : this.restart());
  }

  /** Go to the next (1) or the previous (-1) match, round at the ends. */
  cycle(direction) {
    const { length } = this.hits;
    if (!length) return;
    this.#visit(this.#current < 0 ? (direction < 0 ? length - 1 : 0) : (this.#current + direction + length) % length);
  }

  /** Light the matches in the view that is on the screen. */
  light() {
    const { scene } = this.explorer;
    const query = byId("search").value;
    const ids = query.trim() ? matchesIn(this.#ofScene(scene), query).map(({ id }) => id) : [];
    scene.picture.showMatches([...new Set(ids.map((id) => drawnFor(id, scene)))]);
  }

  /** The reader has selected something, which may be a match. */
  selected(id) {
    const isHere = this.explorer.scene === this.#origin?.scene;
    this.#current = isHere ? this.hits.findIndex((hit) => !hit.where && hit.id === id) : -1;
    this.#show();
  }

  async #find(goes) {
    const asked = (this.#asked = {});
    const query = byId("search").value;
    const { place, scene } = this.#origin;
    const near = query.trim() ? matchesIn(this.#ofScene(scene), query) : [];
    this.hits = near.map((hit) => ({ ...hit, place: { ...place, selected: hit.id } }));
    this.light();
    this.selected(this.explorer.place.selected);
    if (!query.trim()) return;
    const [first] = this.hits;
    const isShown = goes && first && this.#isAtHand(first);
    if (isShown) this.#visit(0);
    const far = matchesIn(await (this.#further ??= this.#elsewhere()), query);
    if (asked !== this.#asked) return;
    // Any name in this view comes before any name elsewhere.
    const named = this.hits.filter(({ grade }) => grade <= PART_OF_NAME);
    const current = this.hits[this.#current];
    this.hits = bestOf([...this.hits, ...far]);
    this.hits = [...new Set([...named, ...this.hits])];
    if (!this.hits.length) this.hits = await this.#inOtherViews(query);
    if (asked !== this.#asked) return;
    this.#current = this.hits.indexOf(current);
    this.#show();
    if (goes && this.hits.length && !(isShown && this.hits[0] === first)) await this.#visit(0);
  }

  #isAtHand({ id, where }) {
    const { scene, place, wanted } = this.explorer;
    return !where && scene === this.#origin.scene && wanted === place && !this.explorer.wayTo(id);
  }

  async #visit(number) {
    const [hit, hits] = [this.hits[number], this.hits];
    this.#current = number;
    if (this.#isAtHand(hit)) return this.explorer.select(hit.id);
    const remember = this.explorer.scene === this.#origin.scene;
    await this.explorer.go(hit.place, { remember, searching: true });
    if (hits === this.hits && this.explorer.wanted === this.explorer.place) this.#current = number;
    this.#show();
  }

  #show() {
    const { hits } = this;
    const count = this.#current < 0 ? `${hits.length} found` : `${this.#current + 1} of ${hits.length}`;
    byId("count").value = !byId("search").value.trim() ? "" : hits.length ? count : "None here";
    byId("previous").disabled = byId("next").disabled = !hits.length;
    const start = Math.max(this.#current, 0) - (Math.max(this.#current, 0) % LISTED_MATCHES);
    const rows = hits.slice(start, start + LISTED_MATCHES).map(({ title, where }, n) => {
      const state = { "aria-current": start + n === this.#current, onclick: () => this.#visit(start + n) };
      return html("li", {}, html("button", state, title, where && html("small", {}, where)));
    });
    const hadFocus = byId("matches").contains(document.activeElement);
    const heading = html("h2", {}, `Matches · ${hits.length}`);
    fill(byId("matches"), [heading, html("ul", {}, rows)]).hidden = hits.length < 2;
    const row = rows[this.#current - start];
    if (hadFocus) row?.firstChild.focus({ preventScroll: true });
    if (row) scrollWithin(byId("matches"), row);
  }

  #ofScene(scene) {
    return (scene.searchables ??= searchablesOf(scene.facts.details, scene.picture));
  }

  /** What one view of a subject has, as places under `place`. */
  async #ofView(view, place, where) {
    if (!this.#searchables.has(view.facts)) {
      this.#searchables.set(view.facts, searchablesOf((await unpackFacts(view.facts)).details));
    }
    const found = this.#searchables.get(view.facts);
    return found.map((each) => ({ ...each, where, place: { ...place, selected: each.id } }));
  }

  /** The function around the origin, its kernels, the other functions, and the steps. */
  async #elsewhere() {
    const { contents } = this.explorer;
    const { place, scene } = this.#origin;
    const { functions, root, opened } = scene.levels;
    const top = { ...place, path: [], view: place.path[0]?.view ?? place.view, selected: null };
    const view = viewOf(await unpack(contents.subjects[root.subject]), top.view);
    const found = [opened.every(isPart) ? [] : await this.#ofView(view, top, `in ${root.name}`)];
    const [seen, names] = [new Set(opened.map(({ subject }) => subject)), new Set([root.name])];
    const enter = async (number, name, at) => {
      const isNew = !seen.has(number) && !names.has(name);
      seen.add(number);
      names.add(name);
      if (!isNew) return;
      const inner = viewOf(await unpack(contents.subjects[number]), at.view);
      found.push([{ title: name, where: at.path.length ? "kernel" : "function", place: at, ...searchable(name) }]);
      found.push(await this.#ofView(inner, at, `in ${name}`));
    };
    const inside = top.view === "code" ? "code" : null;
    const { openings } = await unpackFacts(view.facts);
    for (const [id, opening] of Object.entries(openings)) {
      if (isPart(opening) || (sideOf(id) === "before")) continue;
      await enter(opening.subject, opening.title, { ...top, path: [{ view: view.name, id }], view: inside });
    }
    for (const { name, subject } of functions) await enter(subject, name, { ...top, function: name });
    return [...found.flat(), ...(await this.#ofSteps(top, names))];
  }

  /** Each step, and each function that is not among `names` at the first step to end with it. */
  async #ofSteps(top, names) {
    const { steps } = this.explorer.contents;
    const at = (step, name = null) => ({ ...top, step, function: name });
    const found = steps.map(({ name, arguments: given }, step) => {
      return { title: name, where: `step ${step}`, place: at(step), ...searchable(name, [given]) };
    });
    for (const step of byEnding(steps)) {
      for (const { name } of await unpack(steps[step].functions)) {
        if (names.has(name)) continue;
        names.add(name);
        found.push({ title: name, where: `from step ${step}`, place: at(step, name), ...searchable(name) });
      }
    }
    return found;
  }

  /** Such as a layer's name, from the view that shows only its ops, or from a part of that. */
  async #inOtherViews(query) {
    const { place, scene } = this.#origin;
    const { subject, opened, root } = scene.levels;
    const isInGraph = opened.every(isPart);
    const whole = isInGraph ? await unpack(this.explorer.contents.subjects[root.subject]) : subject;
    const path = isInGraph ? [] : place.path;
    for (const view of whole.views) {
      if (view.name === place.view || !("facts" in view)) continue;
      const there = await this.#ofView(view, { ...place, path, view: view.name }, `in the ${view.name} view`);
      const hits = matchesIn(there, query);
      if (hits.length) return hits;
    }
    return [];
  }
}

/** The numbers of the steps in the order in which they end: a pass after the steps inside it. */
function byEnding(steps) {
  const [ended, open] = [[], []];
  steps.forEach(({ depth }, number) => {
    while (open.length && steps[open.at(-1)].depth >= depth) ended.push(open.pop());
    open.push(number);
  });
  return [...ended, ...open.reverse()];
}
