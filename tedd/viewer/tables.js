// The tables of tuning candidates. A heading sorts its table, and a row opens its candidate.

class Tables {
  constructor(tables, go) {
    this.rows = [];
    byId("tables").hidden = false;
    fill(
      byId("tables"),
      tables.map((table) => this.#table(table, go)),
    );
  }

  /** Mark the row that leads to the function `name`. */
  show(name) {
    for (const { element, opens } of this.rows) {
      element.setAttribute("aria-current", opens.includes(name));
      if (opens.includes(name)) scrollWithin(byId("tables"), element);
    }
  }

  #table({ title, headings, rows }, go) {
    const own = rows.map((row) => ({ ...row, element: candidateRow(row, go) }));
    this.rows = this.rows.concat(own);
    const body = html("tbody");
    const sortBy = (column) => {
      const isUp = heads[column].ariaSort !== "ascending";
      for (const head of heads) head.ariaSort = null;
      heads[column].ariaSort = isUp ? "ascending" : "descending";
      const order = (row) => row.cells[column][1];
      const sorted = [...own].sort((a, b) => compareOrders(order(a), order(b), isUp ? 1 : -1));
      fill(
        body,
        sorted.map(({ element }) => element),
      );
    };
    const heads = headings.map((heading, column) =>
      html("th", { scope: "col" }, html("button", { onclick: () => sortBy(column) }, heading)),
    );
    sortBy(1);
    const head = html("thead", {}, html("tr", {}, heads));
    return html("table", {}, html("caption", {}, title), head, body);
  }
}

function candidateRow({ cells, failed, opens: [itself, diff] }, go) {
  const [number, time, ratio, ...others] = cells.map(([text]) => text);
  const compare = (event) => {
    event.stopPropagation();
    go(diff);
  };
  return html(
    "tr",
    { class: failed ? "error" : "", onclick: () => go(itself) },
    html("td", {}, html("button", { "aria-label": itself }, number)),
    html("td", {}, time),
    html("td", {}, ratio, " ", diff && html("button", { onclick: compare, title: diff }, "diff")),
    others.map((text) => html("td", {}, text)),
  );
}

/** A cell with nothing to sort by comes last, in either `direction`. */
function compareOrders(a, b, direction) {
  if (!a.length || !b.length) return b.length - a.length;
  const place = a.findIndex((value, n) => value !== b[n]);
  return direction * (place < 0 ? a.length - b.length : a[place] - (b[place] ?? 0));
}
