// The words beside the picture: notices, findings, changes, and the details of the selection.

const SHORT_FACT = 26;
const FIRST_ENTRIES = 200;
const ACCESSES = [
  ["reads", "buffer", "Reads"],
  ["writes", "buffer", "Writes"],
];
const SIDE_HEADINGS = { before: "Details · before", after: "Details · after" };

/** What must be known to read the picture rightly. It stands above the picture. */
function showNotices(texts) {
  const notices = texts.filter(Boolean).map((text) => html("p", {}, text));
  fill(byId("notice"), notices).hidden = !notices.length;
}

/** A list of findings or changes. A long one shows its first entries until asked for all. */
function showEntries(section, heading, entries, jump, shown = FIRST_ENTRIES) {
  section.hidden = !entries.length;
  if (section.hidden) return;
  const showAll = () => showEntries(section, heading, entries, jump, entries.length);
  fill(section, [
    html("h2", {}, `${heading} · ${entries.length}`),
    html(
      "ul",
      {},
      entries.slice(0, shown).map((entry) => html("li", {}, entryButton(entry, jump))),
    ),
    entries.length > shown &&
      html("button", { class: "primary", onclick: showAll }, `Show all ${entries.length}`),
  ]);
}

/** A line that opens to a button for each place. Those are made when it does. */
function placesList(words, buttons) {
  const places = html("div", { class: "chips buffer" });
  const summary = html("summary", { class: "entry changed" }, sign("changed"), html("span", {}, words));
  return html("details", { ontoggle: () => fill(places, buttons()) }, summary, places);
}

function entryButton(entry, jump) {
  const { kind, heading, message, remark, ids, places } = entry;
  if (places) {
    const button = ([id, name]) => html("button", { onclick: () => jump({ ids: [id] }) }, name);
    return placesList([message, html("small", {}, remark)], () => places.map(button));
  }
  return html(
    "button",
    { class: `entry ${kind}`, disabled: !ids.length, onclick: () => jump(entry) },
    sign(kind),
    html(
      "span",
      {},
      heading && html("b", {}, heading),
      message,
      remark && html("small", {}, remark),
    ),
  );
}

/** A profile's costliest ops, each a click away from its kernel's code and memory views. */
function showCosts({ costs = [], details, openings }, explorer) {
  const rows = costs.map(([id, figures]) => {
    const about = `${details[id].title} · ${openings[id].title}`;
    const link = (view) => html("button", { onclick: () => explorer.open(id, null, view) }, view);
    const name = html("button", { onclick: () => explorer.select(id) }, about, html("small", {}, figures));
    return html("li", { class: "cost" }, name, link("code"), link("memory"));
  });
  fill(byId("costs"), [html("h2", {}, "Costliest"), html("ul", {}, rows)]).hidden = !rows.length;
}

function factList(facts, linked = (text) => text) {
  const rows = facts.flatMap(([heading, text]) => {
    const size = { class: text.length > SHORT_FACT || text.includes("\n") ? "wide" : "" };
    return [html("dt", size, heading), html("dd", size, html("pre", {}, linked(text)))];
  });
  return html("dl", { class: "facts" }, rows);
}

function showDetails(id, { facts, findings, picture }, { select, open, isElsewhere }) {
  byId("help").hidden = id !== null;
  byId("details").hidden = id === null;
  if (id === null) return;
  const { details, openings } = facts;
  const detail = details[id];
  const faults = findings
    .filter(({ ids }) => ids.includes(id))
    .map(({ kind, heading }) => ["Finding", `${heading} (${kind})`]);
  fill(byId("details"), [
    html("h2", {}, SIDE_HEADINGS[sideOf(id)] ?? "Details"),
    html("h3", {}, detail.title),
    !picture.has(id) && html("p", { class: "quiet" }, "Not drawn in this view."),
    isElsewhere && html("button", { class: "primary", onclick: () => select(id) }, "Go to it"),
    openingsOf(id, openings).map((key) =>
      html("button", { class: "primary", onclick: () => open(key) }, `Open ${openings[key].title}`),
    ),
    factList([...faults, ...detail.facts], (text) => withBuffers(text, detail, details, select)),
    html(
      "dl",
      {},
      [...RELATIONS, ...ACCESSES].flatMap((relation) => relatives(relation, detail, details, select)),
    ),
  ]);
  byId("details").scrollTop = 0;
}

/** `text`, in which each element of a buffer that `detail` reads or writes leads to the buffer. */
function withBuffers(text, { reads, writes }, details, select) {
  const ids = [...new Set([...reads, ...writes])];
  return text.split(/([\w.]+)(?=[[:])/).map((part) => {
    const [id, namesake] = ids.filter((each) => details[each].title === part);
    return id && !namesake ? html("button", { onclick: () => select(id) }, part) : part;
  });
}

function relatives([field, role, heading], detail, details, select) {
  const chips = detail[field]
    .filter((id) => Object.hasOwn(details, id))
    .map((id) => {
      const { title, within } = details[id];
      const owner = within && html("small", {}, `in ${within}`);
      return html("button", { onclick: () => select(id) }, title, owner && " ", owner);
    });
  if (!chips.length) return [];
  return [html("dt", {}, heading), html("dd", { class: `chips ${role}` }, chips)];
}
