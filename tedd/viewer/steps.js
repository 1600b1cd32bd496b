// A trace's list of steps, and what the panel says of the current one.

class Timeline {
  current = null;

  constructor(steps, go) {
    this.steps = steps;
    this.rows = steps.map((step, number) => stepRow(step, number, go));
    fill(
      byId("steps"),
      this.rows.map((row) => html("li", {}, row)),
    );
    const unchanged = steps.filter((step) => step.idle).length;
    byId("timeline").hidden = false;
    byId("steps").style.setProperty("--digits", `${String(steps.length - 1).length}ch`);
    for (const help of document.querySelectorAll(".stepping")) help.hidden = false;
    byId("unchanged-label").textContent = `Hide ${unchanged} unchanged`;
    this.hasIdle = unchanged > 0;
    byId("unchanged").addEventListener("change", () => this.#filter());
  }

  /** With `only`, no other steps are listed. */
  show(number, only) {
    this.only = only && new Set(only);
    byId("unchanged").parentNode.hidden = !this.hasIdle || Boolean(only);
    const hadFocus = this.rows.includes(document.activeElement);
    this.current = number;
    this.rows.forEach((row, each) => {
      row.setAttribute("aria-current", each === number);
      row.tabIndex = each === number ? 0 : -1;
    });
    this.#filter();
    if (hadFocus) this.rows[number].focus({ preventScroll: true });
    showStep(this.steps[number], number);
  }

  /** The next listed step after `number` (direction 1) or before it (-1), or `number` at an end. */
  neighbour(number, direction) {
    for (let each = number + direction; this.steps[each]; each += direction) {
      if (this.#lists(each)) return each;
    }
    return number;
  }

  #lists(number) {
    if (this.only) return this.only.has(number);
    return !(byId("unchanged").checked && this.steps[number].idle);
  }

  #filter() {
    // A step is indented only for the listed passes around it, or it would seem to be in another.
    const around = [];
    this.rows.forEach((row, each) => {
      row.parentNode.hidden = !this.#lists(each) && each !== this.current;
      around[this.steps[each].depth] = row.parentNode;
      if (row.parentNode.hidden) return;
      row.querySelectorAll(".guide").forEach((guide, depth) => (guide.hidden = around[depth]?.hidden));
    });
    scrollWithin(byId("steps"), this.rows[this.current]);
  }
}

function stepRow(step, number, go) {
  return html(
    "button",
    {
      class: step.error ? "error" : step.idle || step.quiet ? "unchanged" : "",
      title: step.name,
      onclick: () => go(number),
    },
    html("span", { class: "number" }, String(number)),
    Array.from({ length: step.depth }, () => html("span", { class: "guide" })),
    html("span", { class: "name" }, step.name, " ", html("small", {}, step.arguments)),
    step.signs.map(sign),
  );
}

function showStep(step, number) {
  byId("step").hidden = false;
  fill(byId("step"), [
    html("h2", {}, `Step ${number}`),
    html("h3", {}, step.name),
    html("p", { class: "quiet" }, step.summary),
    step.error &&
      html("div", { class: "failure error" }, sign("error"), html("pre", {}, step.error)),
    html("div", { id: "alike" }),
    factList(step.facts),
  ]);
}

/** What the step did alike in several functions. Each line opens to them. */
async function showAlike(pack, go) {
  const [target, lines] = [byId("alike"), await unpack(pack)];
  const line = ([message, names]) =>
    placesList(
      [message, html("small", {}, `in ${names.length} functions`)],
      () => names.map((name) => html("button", { onclick: () => go(name) }, name)),
    );
  fill(target, lines.map(line));
}

function showFunctions(functions, current) {
  const menu = byId("functions");
  menu.hidden = functions.length < 2;
  const option = ({ name, changed }) =>
    html("option", { value: name }, changed ? `Δ ${name}` : name);
  fill(menu, functions.map(option));
  menu.value = current;
}
