// One line of the code view: its coloured words, and its margin.

/** `ends` has the lengths of the start and of the end that the other side's line has too. */
function lineElement(line, { change = null, ends = null, details }) {
  const known = (id) => (Object.hasOwn(details, id) ? { "data-id": id } : {});
  const words = splitWords(line.words, ends).map(({ text, whole, kind, stressed }) => {
    const classes = [kind && `word-${kind}`, stressed && "stressed"].filter(Boolean).join(" ");
    const link = kind === "value" ? known(line.links.get(whole)) : {};
    return classes ? html("span", { class: classes, ...link }, text) : text;
  });
  const asides = line.margin.map(([text, costly], n) => [
    n > 0 && " · ",
    costly ? html("b", { class: "warning" }, text) : html("span", {}, text),
  ]);
  const marks = line.marks.map(([kind, text]) =>
    html("p", { class: `mark ${kind}` }, sign(kind), text || kind),
  );
  const element = html(
    "div",
    { class: ["line", line.tone, change].filter(Boolean).join(" "), ...known(line.id) },
    html("span", { class: "gutter" }, change && sign(change)),
    html("code", {}, words),
    html("div", { class: "margin" }, asides.length > 0 && html("p", {}, asides.flat()), marks),
  );
  element.style.setProperty("--depth", line.depth);
  return element;
}

/** The words, cut where the part that differs begins and ends. */
function splitWords(words, ends) {
  const length = words.reduce((sum, [text]) => sum + text.length, 0);
  const cuts = ends ? [0, ends[0], length - ends[1], length] : [0, length];
  let place = 0;
  return words.flatMap(([whole, kind]) => {
    const [start, within] = [place, (cut) => Math.max(cut - start, 0)];
    place += whole.length;
    return cuts
      .slice(1)
      .map((cut, n) => ({ text: whole.slice(within(cuts[n]), within(cut)), stressed: n === 1 }))
      .filter(({ text }) => text)
      .map((part) => ({ ...part, whole, kind }));
  });
}
