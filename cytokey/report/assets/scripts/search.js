// Finds names as people write them: "B cells", "NF-kB", "IFN-α".

const SPELLINGS = [
  [/alpha|α/g, " a "],
  [/beta|β/g, " b "],
  [/gamma|γ/g, " g "],
  [/delta|δ/g, " d "],
  [/kappa|κ/g, " k "],
  [/\bifn/g, "interferon "],
  [/\binterleukin/g, "il"],
  [/\bnatural killer/g, "nk"],
  [/\bregulatory t\b/g, "t reg"],
  [/\bemt\b/g, "epithelial mesenchymal transition"],
  [/\bdcs?\b/g, "dendritic cell"],
  [/lymphocyte/g, "cell"],
  [/signalling/g, "signaling"],
  [/tumour/g, "tumor"],
  [/(?<=[a-z]{3})s\b/g, ""],
];

function cached(read) {
  const known = new Map();
  return (text) => known.get(text) ?? known.set(text, read(text)).get(text);
}

const plain = cached((text) => text.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, " "));
const respelled = cached((text) =>
  SPELLINGS.reduce((words, [pattern, spelling]) => words.replace(pattern, spelling), plain(text)),
);
const wordsOf = (text) => text.split(" ").filter(Boolean);
const isShort = (word) => word.length <= 2;

/** A short word means nothing alone, so it joins the next one or, at the end, the last. */
function phrasesOf(words) {
  const phrases = [];
  words.forEach((word, at) => {
    if (at > 0 && (isShort(words[at - 1]) || words.slice(at).every(isShort))) phrases.at(-1).push(word);
    else phrases.push([word]);
  });
  return phrases;
}

/** It starts a word, and has any spaces within. If it ends in a number or a short word, so must a word of the text. */
function patternOf(phrase) {
  const last = phrase.at(-1);
  const end = /\d$/.test(last) ? "(?!\\d)" : phrase.length > 1 && isShort(last) ? "(?!\\p{L})" : "";
  return new RegExp(`(?:^| )${[...phrase.join("")].join(" *")}${end}`, "u");
}

/** A test of a list of texts: whether each part of the query is in one of them, as it is spelled or as it is meant. */
export function matcher(query) {
  const readings = [plain, respelled].map((read) => ({
    read,
    patterns: query
      .split(",")
      .flatMap((part) => phrasesOf(wordsOf(read(part))))
      .map(patternOf),
  }));
  return (texts) =>
    readings.some(({ read, patterns }) => {
      const words = patterns.length ? texts.map(read) : [];
      return patterns.every((pattern) => words.some((text) => pattern.test(text)));
    });
}
