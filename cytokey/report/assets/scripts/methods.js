// The methods, and the pipelines and code that make the result again, all at the chosen threshold.

import { data } from "data.js";
import { byId, download, element, fill, paragraph } from "dom.js";
import { view } from "state.js";

function thresholdOf(name) {
  const step = data.steps.find((one) => one.name === name);
  return step.thresholds[step === view.step ? view.threshold : step.saved];
}

function pipelineLine({ file, steps, isApplied, pieces }) {
  const save = (event) => {
    event.preventDefault();
    const text = pieces.map((piece, at) => (at % 2 ? thresholdOf(piece) : piece)).join("");
    download(file, new Blob([text], { type: "application/json" }));
  };
  const meaning = isApplied
    ? " is what the model was fitted with. To make these results again, you need the model's file, and not this."
    : ` holds every marker and setting of ${steps.join(", ")}.`;
  return paragraph(element("a", { href: "#", download: file, name: file, onclick: save }, file), meaning);
}

export function drawMethods({ step, threshold }) {
  const { text, citations, recipe } = step.texts[threshold].methods;
  fill("methods-text", text);
  fill(
    "citations",
    citations.map((citation) => element("li", {}, citation)),
  );
  fill("pipelines", data.runs.map(pipelineLine));
  fill("recipe", recipe);
  fill("copied");
}

export function connectMethods() {
  byId("copy").onclick = async () => {
    const { text, citations } = view.step.texts[view.threshold].methods;
    try {
      await navigator.clipboard.writeText([text, ...citations].join("\n\n"));
      fill("copied", "Copied.");
    } catch {
      getSelection().setBaseAndExtent(byId("methods-text"), 0, byId("citations"), citations.length);
      fill("copied", "The browser would not copy. The text is selected, so press Ctrl+C.");
    }
  };
}
