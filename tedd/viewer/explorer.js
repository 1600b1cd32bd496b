// The explorer: goes to a place, and keeps the picture, the panel and the address in step with it.

const NO_PICTURE =
  "This is the code view. The picture is left out, to keep the page quick to write; draw it by " +
  "itself with tedd.draw or tedd.diff.";
const SEVERITIES = ["error", "warning", "note"];

class Explorer {
  /** Where the reader is (see address.js), and where they will be once its packs are opened. */
  place = null;
  wanted = null;
  /** What is on the screen: a view, its facts, the findings, and what shows them. */
  scene = null;
  search = new Search(this);
  #tasks = 0;
  /** How each picture was panned and zoomed when the reader left it. */
  #positions = new Map();

  constructor(contents) {
    this.contents = contents;
    this.viewport = new Viewport(byId("canvas"), byId("sheet"), (scale) => {
      byId("scale").textContent = `${Math.max(1, Math.round(scale * 100))}%`;
    });
    if (contents.steps.length) {
      this.timeline = new Timeline(contents.steps, (number) => this.goToStep(number));
      this.following = new Following(contents, this);
    }
    if (contents.tables) this.tables = new Tables(contents.tables, (to) => this.goToFunction(to));
  }

  /** Say that the page is busy until `work`, and all other such work, is done. */
  async busyWith(work) {
    byId("app").ariaBusy = ++this.#tasks > 0;
    try {
      await work;
    } finally {
      byId("app").ariaBusy = --this.#tasks > 0;
    }
  }

  /**
   * Go to a place, and on to where its selection is drawn. `carried` holds the details that
   * `wanted.selected` is an id of, if not the new view's own.
   */
  go(wanted, options = {}) {
    return this.busyWith(this.#go(wanted, options));
  }

  async #go(wanted, { remember = false, carried = null, searching = false }) {
    this.wanted = wanted;
    const levels = await this.#resolve(wanted);
    const { place, subject, view, crumbs, functions, root, opened, siblings } = levels;
    const opening = opened.at(-1);
    const [content, facts, generated] = await Promise.all([
      unpackContent(view.content),
      unpackFacts(view.facts),
      "generated" in root && !place.path.length && unpackCode(root.generated),
    ]);
    if (this.wanted !== wanted) return;
    const id = carried ? counterpart(wanted.selected, carried, facts.details) : wanted.selected;
    const arrived = place.path.length === wanted.path.length;
    place.selected = arrived && Object.hasOwn(facts.details, id) ? id : null;
    const hidden = hiddenIn(facts.openings);
    if (wanted.function === null && wanted.selected === null && levels.own.node) {
      place.selected = counterpart(levels.own.node, levels.own.details, facts.details);
    }
    const onward = place.selected !== null && wayTo(place.selected, place, { opening, hidden });
    if (onward) return this.#go(onward, { remember, searching });
    this.place = this.wanted = place;
    writeAddress(place, remember);
    this.timeline?.show(place.step, place.only ? levels.life.stops.map(([step]) => step) : null);
    this.tables?.show(root.name);
    showFunctions(functions, place.function);
    this.#showNavigation(subject, crumbs);
    showSiblings(siblings, place);
    const followed = this.following?.show(place, levels) ?? [];
    showNotices([...this.contents.notes, ...followed, levels.notice, root.remark, view.notice]);
    const alike = this.timeline?.steps[place.step].alike;
    if (alike !== undefined) this.busyWith(showAlike(alike, (name) => this.goToFunction(name)));
    byId("beside").hidden = !generated;
    if (generated) new CodeListing(generated, facts, byId("generated")).start([]);
    this.#showPicture(view, content, facts, this.#findings(facts));
    showCosts(facts, this);
    Object.assign(this.scene, { levels, opening, hidden });
    showEntries(byId("findings"), "Findings", this.scene.findings, (entry) => this.jump(entry));
    showEntries(byId("changes"), "Changes", facts.changes, (entry) => this.jump(entry));
    this.select(place.selected);
    if (this.#isUnchanged(place.selected)) return this.goToView("code", { remember, searching });
    return searching ? this.search.light() : this.search.restart();
  }

  goToStep(step) {
    const { view, path, follow, only } = this.wanted;
    const start = { step, follow, only, function: null, path: [], selected: null };
    this.go({ ...start, view: path[0]?.view ?? view });
  }

  /** In a trace, the function that the reader picks is followed, unless another life is listed. */
  goToFunction(name) {
    const going = async () => {
      const isKept = !this.place.only && (await this.following?.life(name));
      const follow = isKept ? name : this.place.follow;
      await this.go({ ...this.place, follow, function: name, path: [], selected: null });
    };
    return this.busyWith(going());
  }

  goToView(view, options = {}) {
    return this.go({ ...this.place, view }, { ...options, carried: this.scene.facts.details });
  }

  goToSibling(id) {
    const path = this.place.path.with(-1, { ...this.place.path.at(-1), id });
    this.go({ ...this.place, path, selected: null }, { remember: true });
  }

  /** The next place on the way to `id`, if this picture folds it away or only names it. */
  wayTo(id) {
    if (this.#isUnchanged(id)) return { ...this.place, selected: id };
    return wayTo(id, this.place, this.scene);
  }

  /** Select `id`, wherever it is drawn. */
  follow(id) {
    const way = this.wayTo(id);
    if (way) this.go(way, { remember: true });
    else this.select(id);
  }

  /** Of a diff's unchanged stretches, only the code view has the nodes. */
  #isUnchanged(id) {
    const { picture, hidden } = this.scene;
    const isNode = /^(before|after)_Node_/.test(id) && !picture.has(id) && !hidden.has(id);
    return isNode && picture instanceof Drawing;
  }

  /** Open what `id` stands for, and select `inside` there. */
  open(id, inside = null, view = this.place.view === "code" ? "code" : null) {
    const { openings } = this.scene.facts;
    if (!Object.hasOwn(openings, id)) return id !== null && this.wayTo(id) && this.follow(id);
    this.select(ownerOf(id, openings[id]), { reveal: false });
    const path = [...this.place.path, { view: this.place.view, id }];
    this.go({ ...this.place, path, view, selected: inside }, { remember: true });
  }

  /** Go back up to where the opening at `depth` was made, with the opened thing selected. */
  close(depth) {
    const { view, id } = this.place.path[depth];
    const path = this.place.path.slice(0, depth);
    const selected = ownerOf(id, this.scene.levels.opened[depth]);
    this.go({ ...this.place, path, view, selected }, { remember: true });
  }

  select(id, { reveal = true, others = [] } = {}) {
    const { picture } = this.scene;
    this.place.selected = id;
    writeAddress(this.place, false);
    picture.light(rolesAround(id, this.scene, others));
    this.scene.rounds.follow(id);
    showDetails(id, this.scene, {
      select: (to) => this.follow(to),
      open: (to) => this.open(to),
      isElsewhere: id !== null && this.wayTo(id) !== null,
    });
    if (reveal && id !== null) picture.reveal(drawnFor(id, this.scene));
    this.search.selected(id);
    if (this.following) this.busyWith(this.following.offer(id, this.place, this.scene));
  }

  /** Select what a finding or a change is about. */
  jump({ ids, inside }) {
    if (inside) return this.open(ids[0], inside[0]);
    const { picture, facts } = this.scene;
    const known = ids.filter((id) => Object.hasOwn(facts.details, id));
    this.select(known.find((id) => picture.has(id)) ?? known[0] ?? null, { others: known });
  }

  /** Select the next (1) or previous (-1) of `ids`, going round at the ends. */
  cycle(ids, direction) {
    if (!ids.length) return;
    const now = ids.indexOf(this.place.selected);
    this.select(ids.at(now < 0 ? Math.min(direction, 0) : (now + direction) % ids.length));
  }

  drawnIds() {
    return Object.keys(this.scene.facts.details).filter((id) => this.scene.picture.has(id));
  }

  /** The nearest place that exists, since an address may be stale or typed by hand. */
  async #resolve(wanted) {
    const { steps, subjects, start } = this.contents;
    const step = this.timeline ? (steps[wanted.step] ? wanted.step : start) : null;
    const functions = await unpack((this.timeline ? steps[step] : this.contents).functions);
    const follow = this.following ? wanted.follow : null;
    const life = await this.following?.life(follow);
    const own = life ? await this.following.placeIn(life, step, functions, wanted.only) : {};
    const named = (wanted) => functions.find(({ name }) => name === wanted);
    const root = named(wanted.function) ?? named(own.name) ?? functions[0];
    const isMissing = wanted.function !== null && !named(wanted.function);
    const [path, crumbs, opened] = [[], [root.name], []];
    let siblings = [];
    let subject = await unpack(subjects[root.subject]);
    for (const { view: name, id } of wanted.path) {
      const view = viewOf(subject, name);
      const { openings } = await unpackFacts(view.facts);
      if (!Object.hasOwn(openings, id)) break;
      path.push({ view: view.name, id });
      crumbs.push(openings[id].title);
      opened.push(openings[id]);
      const keys = isPart(openings[id]) ? openingsOf(ownerOf(id, openings[id]), openings) : [];
      siblings = keys.map((key) => ({ key, title: openings[key].title }));
      subject = await unpack(subjects[openings[id].subject]);
    }
    const view = viewOf(subject, wanted.view);
    const place = {
      step,
      follow,
      only: Boolean(life && wanted.only),
      function: functions.length > 1 ? root.name : null,
      path,
      view: view.name,
    };
    const notice = isMissing && `There is no ${wanted.function} here, so this is ${root.name}.`;
    const levels = { place, subject, view, crumbs, functions, root, opened, siblings };
    return { ...levels, life, own, notice };
  }

  /** A subject's findings, and the faults in each kernel that its ops open. */
  #findings({ findings, openings }) {
    const callers = new Map();
    for (const [id, { subject: number, faults }] of Object.entries(openings)) {
      if (faults?.length && sideOf(id) !== "before") callers.set(number, [...(callers.get(number) ?? []), id]);
    }
    const faults = [...callers.values()].flatMap((ids) =>
      openings[ids[0]].faults.map((fault) => {
        const heading = `${fault.heading} in ${openings[ids[0]].title}`;
        return { ...fault, heading, ids, inside: fault.ids };
      }),
    );
    const rank = ({ kind }) => SEVERITIES.indexOf(kind);
    return [...findings, ...faults.sort((one, other) => rank(one) - rank(other))];
  }

  #showNavigation(subject, crumbs) {
    const hadFocus = byId("tabs").contains(document.activeElement);
    const tabs = subject.views.map(({ name }) => {
      const state = { role: "tab", "aria-selected": name === this.place.view };
      return html("button", { ...state, onclick: () => this.goToView(name) }, name);
    });
    fill(byId("tabs"), tabs.length > 1 ? tabs : []);
    if (hadFocus) byId("tabs").querySelector("[aria-selected=true]")?.focus();
    const links = crumbs.map((title, depth) => [
      depth > 0 && "›",
      html(
        "button",
        { disabled: depth === crumbs.length - 1, onclick: () => this.close(depth) },
        title,
      ),
    ]);
    fill(byId("breadcrumbs"), links);
    byId("trail").hidden = !this.timeline && !this.tables && crumbs.length < 2;
  }

  #showPicture(view, { svg, lines, code, reels }, facts, findings) {
    if (this.scene?.picture instanceof Drawing) {
      this.#positions.set(this.scene.view.content, this.viewport.position);
    }
    byId("canvas").hidden = byId("zoom").hidden = byId("download").disabled = !svg;
    byId("listing").hidden = !lines;
    byId("code").hidden = !code;
    for (const id of ["sheet", "listing", "code"]) fill(byId(id), []);
    let picture;
    if (svg) picture = new Drawing(svg, facts, this.viewport);
    else if (code) picture = new CodeListing(code, facts, byId("code"));
    else picture = new Listing(lines, facts, byId("listing"));
    this.scene = { view, facts, findings, picture, rounds: new Rounds(reels ?? [], picture.svg) };
    const faults = findings.filter(({ kind }) => kind !== "note");
    picture.start([...facts.changes, ...faults].flatMap(({ ids }) => ids));
    if (this.#positions.has(view.content)) this.viewport.moveTo(this.#positions.get(view.content));
  }
}

/** The code view stands in for a picture that is left out, under the picture's name. */
function viewOf({ views, first }, wanted) {
  const named = (name) => views.find((view) => view.name === name);
  const view = named(wanted) ?? named(first);
  return "content" in view ? view : { ...named("code"), name: view.name, notice: NO_PICTURE };
}
