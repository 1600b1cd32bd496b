// The explorer: goes to a place, and keeps the picture, the panel and the address in step with it.

const NO_PICTURE =
  "This is the code view. The picture is left out, to keep the page quick to write; draw it by " +
  "itself with tedd.draw or tedd.diff.";

class Explorer {
  /** Where the reader is (see address.js), and where they will be once its packs are opened. */
  place = null;
  wanted = null;
  /** What is on the screen: a view, its facts, the findings, and what shows them. */
  scene = null;
  matches = [];
  /** How each picture was panned and zoomed when the reader left it. */
  #positions = new Map();
  /** The function that the reader picked, which then stays through the steps that have it. */
  #chosenFunction = null;

  constructor(contents) {
    this.contents = contents;
    this.viewport = new Viewport(byId("canvas"), byId("sheet"), (scale) => {
      byId("scale").textContent = `${Math.max(1, Math.round(scale * 100))}%`;
    });
    if (contents.steps.length) {
      this.timeline = new Timeline(contents.steps, (number) => this.goToStep(number));
    }
  }

  /** `carried` holds the details that `wanted.selected` is an id of, if not the new view's own. */
  async go(wanted, { remember = false, carried = null } = {}) {
    this.wanted = wanted;
    byId("app").ariaBusy = true;
    const { place, subject, view, crumbs, functions, root } = await this.#resolve(wanted);
    const [content, facts, generated] = await Promise.all([
      unpackContent(view.content),
      unpackFacts(view.facts),
      "generated" in root && !place.path.length && unpackCode(root.generated),
    ]);
    if (this.wanted !== wanted) return;
    const id = carried ? counterpart(wanted.selected, carried, facts.details) : wanted.selected;
    const arrived = place.path.length === wanted.path.length;
    place.selected = arrived && Object.hasOwn(facts.details, id) ? id : null;
    this.place = this.wanted = place;
    writeAddress(place, remember);
    this.timeline?.show(place.step);
    showFunctions(functions, place.function);
    this.#showNavigation(subject, crumbs);
    showNotices([...this.contents.notes, root.remark, view.notice]);
    byId("beside").hidden = !generated;
    if (generated) new CodeListing(generated, facts, byId("generated")).start([]);
    this.#showPicture(view, content, facts, this.#findings(facts));
    showEntries(byId("findings"), "Findings", this.scene.findings, (entry) => this.jump(entry));
    showEntries(byId("changes"), "Changes", facts.changes, (entry) => this.jump(entry));
    this.search();
    this.select(place.selected);
    byId("app").ariaBusy = false;
  }

  goToStep(step) {
    const { view, path } = this.wanted;
    const start = { step, function: this.#chosenFunction, path: [], selected: null };
    this.go({ ...start, view: path[0]?.view ?? view });
  }

  goToFunction(name) {
    this.#chosenFunction = name;
    this.go({ ...this.place, function: name, path: [], selected: null });
  }

  goToView(view) {
    this.go({ ...this.place, view }, { carried: this.scene.facts.details });
  }

  /** Open what `id` stands for, and select `inside` there. */
  open(id, inside = null) {
    if (!Object.hasOwn(this.scene.facts.openings, id)) return;
    this.select(id, { reveal: false });
    const path = [...this.place.path, { view: this.place.view, id }];
    const view = this.place.view === "code" ? "code" : null;
    this.go({ ...this.place, path, view, selected: inside }, { remember: true });
  }

  /** Go back up to where the opening at `depth` was made, with the opened thing selected. */
  close(depth) {
    const { view, id } = this.place.path[depth];
    const path = this.place.path.slice(0, depth);
    this.go({ ...this.place, path, view, selected: id }, { remember: true });
  }

  select(id, { reveal = true, others = [] } = {}) {
    const { picture, facts } = this.scene;
    this.place.selected = id;
    writeAddress(this.place, false);
    picture.light(rolesAround(id, facts.details, picture, others));
    this.scene.rounds.follow(id);
    showDetails(id, this.scene, { select: (to) => this.select(to), open: (to) => this.open(to) });
    if (reveal && id !== null) picture.reveal(drawnFor(id, facts.details, picture));
    byId("count").value = countText(byId("search").value, this.matches, id);
  }

  /** Select what a finding or a change is about. */
  jump({ ids, inside }) {
    if (inside) return this.open(ids[0], inside[0]);
    const { picture, facts } = this.scene;
    const known = ids.filter((id) => Object.hasOwn(facts.details, id));
    this.select(known.find((id) => picture.has(id)) ?? known[0] ?? null, { others: known });
  }

  search() {
    const { picture, facts } = this.scene;
    this.matches = findMatches(byId("search").value, facts.details, this.drawnIds());
    picture.showMatches(this.matches.map((id) => drawnFor(id, facts.details, picture)));
    byId("previous").disabled = byId("next").disabled = !this.matches.length;
    byId("count").value = countText(byId("search").value, this.matches, this.place.selected);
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
    const root = functions.find(({ name }) => name === wanted.function) ?? functions[0];
    const [path, crumbs] = [[], [root.name]];
    let subject = await unpack(subjects[root.subject]);
    for (const { view: name, id } of wanted.path) {
      const view = viewOf(subject, name);
      const { openings } = await unpackFacts(view.facts);
      if (!Object.hasOwn(openings, id)) break;
      path.push({ view: view.name, id });
      crumbs.push(openings[id].title);
      subject = await unpack(subjects[openings[id].subject]);
    }
    const view = viewOf(subject, wanted.view);
    const place = {
      step,
      function: functions.length > 1 ? root.name : null,
      path,
      view: view.name,
    };
    return { place, subject, view, crumbs, functions, root };
  }

  /** A subject's findings, and the faults in each kernel that its ops open. */
  #findings({ findings, openings }) {
    const callers = new Map();
    for (const [id, { subject: number }] of Object.entries(openings)) {
      if (sideOf(id) !== "before") callers.set(number, [...(callers.get(number) ?? []), id]);
    }
    const faults = [...callers.values()].flatMap((ids) =>
      openings[ids[0]].faults.map((fault) => {
        const heading = `${fault.heading} in ${openings[ids[0]].title}`;
        return { ...fault, heading, ids, inside: fault.ids };
      }),
    );
    return [...findings, ...faults];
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
    byId("trail").hidden = !this.timeline && crumbs.length < 2;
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
