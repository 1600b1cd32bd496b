// What each word of a line of code is. A page stores plain lines, and colours those that it shows.
// views/code/words.py does the same for the other forms, and gives the page its `vocabulary`.

const LETTER = String.raw`\p{L}\p{N}_`;
const WORD = new RegExp(
  String.raw`(?<string>"(?:[^"\\]|\\.)*")` +
    String.raw`|(?<number>(?:0x[\da-fA-F]+|\d+\.?\d*(?:e[\-+]?\d+)?[fUL]*)(?![${LETTER}']))` +
    String.raw`|(?<name>[%@]?[${LETTER}][${LETTER}.]*'*)`,
  "gu",
);

/** `text` in parts, each with its kind or null. `values` has the names of buffers and values. */
function codeWords(text, vocabulary, values) {
  return plainWords(text, vocabulary).map(([word, kind]) => {
    const isValue = values.has(word) && (kind === null || kind === "number");
    return [word, isValue ? "value" : kind];
  });
}

const beginsWith = (text, starts) => starts.some((start) => text.startsWith(start));

function plainWords(text, vocabulary) {
  if (beginsWith(text, vocabulary.comments)) return [[text, "remark"]];
  if (beginsWith(text, vocabulary.titles) && text.endsWith(":")) {
    const space = text.indexOf(" ");
    const [noun, name] = [text.slice(0, space), text.slice(space + 1, -1)];
    return [
      [noun, "keyword"],
      [" ", null],
      [name, "heading"],
      [":", null],
    ];
  }
  const words = [];
  let end = 0;
  for (const found of text.matchAll(WORD)) {
    if (found.index > end) words.push([text.slice(end, found.index), null]);
    end = found.index + found[0].length;
    words.push([found[0], wordKind(found, text.slice(end, end + 2), vocabulary)]);
  }
  return end < text.length ? [...words, [text.slice(end), null]] : words;
}

function wordKind({ 0: word, index, groups }, after, { first_words, keywords, threads }) {
  if (!groups.name) return groups.number ? "number" : "string";
  const isFirst = index === 0 && first_words.includes(word) && after[0] !== "[" && after !== " =";
  if (isFirst || keywords.includes(word)) return "keyword";
  if (beginsWith(word, threads)) return "thread";
  return after[0] === "(" ? "call" : null;
}

/** The lengths of the words that two lines both begin with, and both end with. */
function commonEnds(...texts) {
  const [a, b] = texts.map((text) => text.match(/[\p{L}\p{N}_.']+|./gsu) ?? []);
  const most = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < most && a[head] === b[head]) head++;
  while (head + tail < most && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  return [a.slice(0, head), a.slice(a.length - tail)].map((words) => words.join("").length);
}
