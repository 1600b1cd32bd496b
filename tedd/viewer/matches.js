// What a text matches in one view.

/** One spelling for "[1, n, 224]", "(1,n,224)", "1xnx224" and "1×n×224", and for "a = 1". */
function searchForm(text) {
  return text
    .toLowerCase()
    .replace(/\s*[×,]\s*/g, "x")
    .replace(/\s*=\s*/g, "=")
    .replace(/\s+/g, " ")
    .replace(/[[(]/g, "(")
    .replace(/[\])]/g, ")")
    .trim();
}

/** How well something matches. Loose matches count only where there is no other. */
const [WHOLE_NAME, PART_OF_NAME, FACT, LOOSE] = [0, 1, 2, 3];

/** What has a `name`, some `facts`, and perhaps `words` in a picture, ready to be searched. */
function searchable(name, facts = [], words = "") {
  return { name: searchForm(name), facts: facts.map(searchForm).join("\n"), words: searchForm(words) };
}

/** A function that grades a searchable, or gives null. */
function grader(query) {
  const wanted = searchForm(query);
  const pieces = query.trim().split(/\s+/).map((piece) => searchForm(piece.replace(/[,:]$/, "")));
  return ({ name, facts, words }) => {
    if (name === wanted || words === wanted) return WHOLE_NAME;
    if (name.includes(wanted)) return PART_OF_NAME;
    if (facts.includes(wanted)) return FACT;
    const has = (piece) => [name, facts, words].some((text) => text.includes(piece));
    return pieces.every(has) ? LOOSE : null;
  };
}

/** Of things with a `grade`, those that count, the best first. */
function bestOf(graded) {
  const found = graded.filter(({ grade }) => grade !== null);
  const close = found.filter(({ grade }) => grade < LOOSE);
  return (close.length ? close : found).sort((one, other) => one.grade - other.grade);
}

/**
 * All that can be found in a view: what its picture has, every node of a graph, and buffers.
 * A buffer that has the name of the stage that writes it is found as that stage.
 */
function searchablesOf(details, picture = null) {
  const has = (id) => (picture ? picture.has(id) : /(Stage|IterVar|Repeat)_[\d_]+$/.test(id));
  const ids = Object.keys(details);
  const written = Object.values(details).flatMap(({ writes }) => writes);
  const isNamed = (id) => details[details[id].producers[0]].title !== details[id].title;
  const buffers = new Set(written.filter(isNamed));
  const folded = ids.filter((id) => /(Node|Repeat)_\d+$/.test(id));
  return [...new Set([...buffers, ...ids.filter(has), ...folded])].map((id) => {
    const { title, facts } = details[id];
    const own = facts.filter(([, , aboutOthers]) => !aboutOthers).map(([, text]) => text);
    const isTold = has(id) || !buffers.has(id);
    return { id, title, ...searchable(title, isTold ? own : [], picture?.words(id)) };
  });
}

function matchesIn(searchables, query) {
  if (!query.trim()) return [];
  const grade = grader(query);
  return bestOf(searchables.map((each) => ({ ...each, grade: grade(each) })));
}
