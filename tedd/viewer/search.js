// Searching the picture by name, op or shape.

/** One spelling for "[1, 3, 224]", "(1,3,224)", "1x3x224" and "1×3×224". */
function searchForm(text) {
  return text
    .toLowerCase()
    .replace(/(?<=\d)x(?=\d)|\s*[×,]\s*/g, ",")
    .replace(/[[(]/g, "(")
    .replace(/[\])]/g, ")");
}

/** The ids that match: whole names first, then parts of names, then ops, shapes and other facts. */
function findMatches(query, details, ids) {
  const wanted = searchForm(query.trim());
  if (!wanted) return [];
  const ranked = [[], [], []];
  const buffers = buffersNamed(wanted, details);
  for (const id of ids) {
    const { title, facts } = details[id];
    const own = facts.filter(([, , aboutOthers]) => !aboutOthers);
    if (searchForm(title) === wanted) ranked[0].push(id);
    else if (searchForm(title).includes(wanted)) ranked[1].push(id);
    else if (own.some(([, text]) => searchForm(text).includes(wanted))) ranked[2].push(id);
  }
  const whole = buffers.filter((id) => searchForm(details[id].title) === wanted);
  return [...new Set([whole, ranked[0], ranked[1], buffers, ranked[2]].flat())];
}

/** Drawn or not. One that has the name of the stage that writes it is found as that stage. */
function buffersNamed(wanted, details) {
  const ids = new Set(Object.values(details).flatMap(({ writes }) => writes));
  return [...ids].filter((id) => {
    const { title, producers } = details[id];
    return searchForm(title).includes(wanted) && details[producers[0]].title !== title;
  });
}

function countText(query, matches, selected) {
  if (!query.trim()) return "";
  if (!matches.length) return "None here";
  const place = matches.indexOf(selected) + 1;
  return place ? `${place} of ${matches.length}` : `${matches.length} found`;
}
