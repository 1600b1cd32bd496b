// The code view: one listing or two side by side, which fold. It answers the same calls as Drawing.

const SIDE_CHANGES = ["removed", "added"];
/** Lines, past which only those in sight are laid out. Their places are then estimates. */
const LONG_LISTING = 1500;

class CodeListing {
  /** Each has its `element`, and for each side the `line` and its `cell`, or null. */
  #rows = [];
  /** Each hides the rows from `start` up to `end`, while it is `closed`. */
  #folds = [];
  #lines = new Map();
  #names = new Map();
  #roles = new Map();
  #matches = new Set();
  #painted = [];

  constructor({ columns, passages, captions, titles = [] }, { details, openings }, container) {
    this.container = container;
    container.classList.toggle("paired", columns.length > 1);
    container.classList.toggle("long", columns.some((lines) => lines.length > LONG_LISTING));
    const next = columns.map(() => 0);
    const elements = passages.flatMap((passage) => {
      const sides = columns.map((lines, n) => lines.slice(next[n], (next[n] += passage.sizes[n])));
      return this.#passage(passage, sides, details);
    });
    columns.forEach((_, side) => this.#addFolds(side));
    for (const [id, { title }] of Object.entries(openings)) {
      const opener = html("span", { class: "opener", role: "button", title: `Open ${title}` }, "+");
      this.#lines.get(id)?.[0].element.querySelector("code").append(opener);
    }
    const heads = titles.map((title) => html("b", { title }, title));
    fill(container, [
      captions.map((text) => html("p", { class: "caption" }, text)),
      columns.length > 1 && html("div", { class: "row titles" }, heads),
      elements,
    ]);
    this.#refold();
  }

  has(id) {
    return this.#lines.has(id) || this.#names.has(id);
  }

  words(id) {
    return (this.#lines.get(id) ?? []).map(({ element }) => element.textContent).join(" ");
  }

  /** A diff starts at the first line that differs, and a listing at the first of `ids`. */
  start(ids) {
    this.container.scrollTo(0, 0);
    const first = this.#rows.find(({ differs }) => differs);
    if (first) scrollWithin(this.container, first.element);
    else this.reveal(ids.find((id) => this.has(id)));
  }

  reveal(id) {
    if (!this.has(id)) return;
    const [{ row }] = this.#lines.get(id) ?? this.#names.get(id);
    const around = this.#folds.filter((fold) => fold.closed && fold.start <= row && row < fold.end);
    for (const fold of around) fold.closed = false;
    if (around.length) this.#refold();
    scrollWithin(this.container, this.#rows[row].element);
  }

  light(roles) {
    this.#roles = roles;
    this.#paint();
  }

  showMatches(ids) {
    this.#matches = new Set(ids);
    this.#paint();
  }

  /** Fold or unfold what the line of `id` holds. */
  toggle(id) {
    this.#lines.get(id)?.[0].element.querySelector(".fold")?.click();
  }

  #passage({ kind, sizes }, sides, details) {
    const start = this.#rows.length;
    const differs = kind !== "same" && kind !== "far";
    for (let n = 0; n < Math.max(...sizes); n++) {
      const ends = kind === "changed" ? commonEnds(...sides.map((lines) => lines[n].text)) : null;
      const cells = sides.map((lines, side) => {
        if (!lines[n]) return html("div", { class: "line absent" });
        const change = kind === "named" ? "changed" : differs ? SIDE_CHANGES[side] : null;
        return this.#indexed(lineElement(lines[n], { change, ends, details }));
      });
      const element = html("div", { class: "row" }, cells);
      this.#rows.push({ element, cells, differs, lines: sides.map((lines) => lines[n]) });
    }
    const elements = this.#rows.slice(start).map(({ element }) => element);
    if (kind !== "far") return elements;
    const count = sizes[0].toLocaleString("en");
    const button = html("button", { class: "far" }, `… ${count} unchanged lines`);
    this.#addFold(button, start, this.#rows.length).closed = true;
    return [button, ...elements];
  }

  #indexed(cell) {
    for (const element of [cell, ...cell.querySelectorAll("[data-id]")]) {
      const [{ id }, index] = [element.dataset, element === cell ? this.#lines : this.#names];
      if (id && !index.has(id)) index.set(id, []);
      index.get(id)?.push({ element, row: this.#rows.length });
    }
    return cell;
  }

  #addFold(button, start, end) {
    const fold = { button, start, end, closed: false };
    button.addEventListener("click", () => {
      fold.closed = !fold.closed;
      this.#refold();
    });
    this.#folds.push(fold);
    return fold;
  }

  /** A line holds the deeper ones after it. Folded, it says how many, and what is among them. */
  #addFolds(side) {
    const open = [];
    let last = -1;
    const close = (depth) => {
      while (open.length && this.#rows[open.at(-1)].lines[side].depth >= depth) {
        const head = open.pop();
        if (head === last) continue;
        const button = html("button", { class: "fold", "aria-label": "Fold", tabindex: -1 });
        this.#rows[head].cells[side].querySelector("code").prepend(button);
        this.#addFold(button, head + 1, last + 1).side = side;
      }
    };
    this.#rows.forEach(({ lines }, row) => {
      if (!lines[side]) return;
      close(lines[side].depth);
      open.push((last = row));
    });
    close(0);
  }

  #refold() {
    const steps = new Int32Array(this.#rows.length + 1);
    for (const fold of this.#folds) {
      steps[fold.start] += fold.closed;
      steps[fold.end] -= fold.closed;
      if (fold.button.ariaExpanded !== String(!fold.closed)) this.#label(fold);
    }
    let closed = 0;
    this.#rows.forEach(({ element }, row) => {
      element.hidden = (closed += steps[row]) > 0;
    });
  }

  #label({ button, start, end, closed, side }) {
    button.ariaExpanded = !closed;
    if (side === undefined) return;
    button.parentNode.querySelector(".folded")?.remove();
    if (!closed) return;
    const rows = this.#rows.slice(start, end);
    const lines = rows.map((row) => row.lines[side]).filter(Boolean);
    const kinds = new Set(lines.flatMap(({ marks }) => marks.map(([kind]) => kind)));
    if (rows.some(({ differs }) => differs)) kinds.add("changed");
    const count = `… ${lines.length.toLocaleString("en")} ${lines.length > 1 ? "lines" : "line"}`;
    const attributes = { class: "folded", tabindex: -1, onclick: () => button.click() };
    button.parentNode.append(html("button", attributes, count, [...kinds].map(sign)));
  }

  /** Lines take every role. A name is lit only as the selection, or the screen would glitter. */
  #paint() {
    for (const [element, role] of this.#painted) element.classList.remove("lit", role);
    const roles = new Map([...[...this.#matches].map((id) => [id, "match"]), ...this.#roles]);
    this.#painted = [...roles].flatMap(([id, role]) => {
      const names = role === "selected" ? this.#names.get(id) : null;
      const places = [...(this.#lines.get(id) ?? []), ...(names ?? [])];
      return places.map(({ element }) => [element, role]);
    });
    for (const [element, role] of this.#painted) element.classList.add("lit", role);
  }
}
