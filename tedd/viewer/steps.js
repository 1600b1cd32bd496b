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
    byId("arrows").textContent = "Previous, next step";
    byId("unchanged-label").textContent = `Hide ${unchanged} unchanged`;
    byId("unchanged").parentNode.hidden = !unchanged;
    byId("unchanged").addEventListener("change", () => this.#filter());
  }

  show(number) {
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
    return !(byId("unchanged").checked && this.steps[number].idle);
  }

  #filter() {
    this.rows.forEach((row, each) => {
      row.parentNode.hidden = !this.#lists(each) && each !== this.current;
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
    factList(step.facts),
  ]);
}

function showFunctions(functions, current) {
  const menu = byId("functions");
  menu.hidden = functions.length < 2;
  const option = ({ name, changed }) =>
    html("option", { value: name }, changed ? `Δ ${name}` : name);
  fill(menu, functions.map(option));
  menu.value = current;
}
