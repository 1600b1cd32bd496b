// Following one op or function through a trace. A life has the steps that touch it, each with the
// function that it is in there, and perhaps its node.

const BY_BUTTON = "To follow any other node, select it and press Follow.";

class Following {
  constructor(contents, explorer) {
    Object.assign(this, { contents, explorer });
    const box = byId("follow");
    box.addEventListener("focus", () => this.#offerNames(), { once: true });
    box.addEventListener("change", () => explorer.busyWith(this.start(box.value.trim() || null)));
    box.addEventListener("search", () => box.value || explorer.busyWith(this.start(null)));
    byId("only").addEventListener("change", ({ target }) => {
      explorer.go({ ...explorer.place, only: target.checked });
    });
  }

  /** List only the steps that touch `name`, and go to the first of them that is not earlier. */
  async start(name) {
    const { explorer } = this;
    const life = await this.life(name);
    const stop = life?.stops.find(([step]) => step >= explorer.place.step) ?? life?.stops.at(-1);
    const place = { ...explorer.place, follow: name, only: name !== null };
    const there = stop && { step: stop[0], function: null, path: [], selected: null };
    await explorer.go({ ...place, ...there }, { remember: true });
  }

  async life(name) {
    if (name === null) return null;
    const [lives, aliases] = await unpackAll([this.contents.lives, this.contents.aliases]);
    const named = (list) => list.find(([each]) => each === name);
    const found = named(lives) ?? lives[named(aliases)?.[1]];
    return found ? { ...(await unpack(found[1])), name: found[0] } : null;
  }

  /**
   * Where a life is at a step: the `name` of one of its `functions`, and perhaps the `node` that
   * stands for it, as an id in the `details` of that function's code view.
   */
  async placeIn(life, step, functions, only) {
    const { steps } = this.contents;
    const named = (wanted) => functions.find(({ name }) => name === wanted);
    const here = life.stops.filter(
      ([number, name]) => steps[number].subject === steps[step].subject && named(name),
    );
    const [number, name, node] = here.findLast(([number]) => number <= step) ?? here[0] ?? [];
    const itself = named(life.name);
    if (name && itself && (itself.changed || !only)) return { name: life.name };
    if (number !== step || !node) return { name };
    const details = await this.#listed(named(name));
    return { name, details, node: [node, withoutSide(node)].find((id) => Object.hasOwn(details, id)) };
  }

  /** The code view numbers nodes as the lives do. The layers view does not, but keeps their names. */
  async #listed({ subject }) {
    const view = viewOf(await unpack(this.contents.subjects[subject]), "code");
    return (await unpackFacts(view.facts)).details;
  }

  /** The name of the life that a node of a model belongs to. A layer has that of its first op. */
  async #nameOf(id, { step, path }, { facts, levels }) {
    const sides = (await unpack(this.contents.owners))[step]?.[levels.root.name];
    if (!sides || !/Node_\d+$/.test(id) || !levels.opened.every(isPart)) return null;
    const side = sideOf(path[0]?.id ?? id);
    const listed = Object.entries(await this.#listed(levels.root));
    const named = (name) => listed.find(([key, { title }]) => sideOf(key) === side && title === name);
    const { title, parts } = facts.details[id];
    const [key] = named(title) ?? named(parts[0]) ?? [];
    const pack = side ? sides[side] : (sides.after ?? sides.before);
    if (!key || pack === undefined) return null;
    const number = (await unpack(pack))[key.split("_").at(-1)];
    return (await unpack(this.contents.lives))[number]?.[0];
  }

  /** Put a button in the details of the selected node, if that can be followed. */
  async offer(id, place, scene) {
    const name = id !== null && (await this.#nameOf(id, place, scene));
    const isStale = this.explorer.scene !== scene || place.selected !== id;
    if (!name || isStale || name === scene.levels.life?.name) return;
    const start = () => this.explorer.busyWith(this.start(name));
    byId("details").querySelector(".follow")?.remove();
    const button = html("button", { class: "primary follow", onclick: start }, `Follow ${name}`);
    byId("details").querySelector("h3").after(button);
  }

  /** Bring the controls in line with a place, and give what the reader must be told. */
  show({ follow, only }, { life, own, root }) {
    byId("follow").value = follow ?? "";
    byId("only").checked = only;
    byId("only").parentNode.hidden = !life;
    if (follow === null) return [];
    if (!life) return [`No function, and no op of the model as it began, is named ${follow}. ${BY_BUTTON}`];
    const notes = only ? life.notes : [];
    if (!own.name) return [...notes, `${follow} is not in this step, so this is ${root.name}.`];
    if (own.name !== root.name || own.name === follow) return notes;
    if (!own.node) return [...notes, `Here ${follow} is in ${own.name}.`];
    const { title } = own.details[own.node];
    const isSame = [title, `${own.name}.${title}`].includes(follow);
    return isSame ? notes : [...notes, `Here ${title} stands for ${follow}.`];
  }

  async #offerNames() {
    const names = (await unpack(this.contents.lives)).map(([value]) => html("option", { value }));
    fill(byId("lives"), names);
  }
}
