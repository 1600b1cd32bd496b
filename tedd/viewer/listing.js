// The text form, in place of a picture that was not laid out. It answers the same calls as Drawing.

class Listing {
  #lines = new Map();
  #roles = new Map();
  #matches = new Set();

  constructor(lines, { details }, container) {
    const rows = lines.map(([id, text]) => {
      if (!Object.hasOwn(details, id) || this.has(id)) return html("pre", {}, text || " ");
      this.#lines.set(id, html("pre", { "data-id": id }, text));
      return this.#lines.get(id);
    });
    this.container = fill(container, rows);
  }

  has(id) {
    return this.#lines.has(id);
  }

  words(id) {
    return this.#lines.get(id)?.textContent ?? "";
  }

  start(ids) {
    this.container.scrollTo(0, 0);
    this.reveal(ids.find((id) => this.has(id)));
  }

  reveal(id) {
    if (this.has(id)) scrollWithin(this.container, this.#lines.get(id));
  }

  light(roles) {
    this.#roles = roles;
    this.#paint();
  }

  showMatches(ids) {
    this.#matches = new Set(ids);
    this.#paint();
  }

  #paint() {
    for (const [id, line] of this.#lines) {
      line.className = this.#roles.get(id) ?? (this.#matches.has(id) ? "match" : "");
    }
  }
}
