// One view of the review page: shows a case, saves the answer, and moves on. evidence.js comes before it.

const VIEW = document.body.dataset.view;
const RUBRIC = byId("rubric").value;
const PATIENCE_MS = 60_000;
const FIGURES_PAUSE_MS = 500;
const NOT_SAVED = "Not saved";
const NO_VERDICT = { faults: [], marks: [] };

const loaded = new Map(); // promises of the cases that come next, by id
let upcoming = [];
let current = null;
let retry = null;
let unsaved = false;
let actions = Promise.resolve();
let figuresAsked = 0;

async function api(name, values = {}, method = "GET") {
  const all = { view: VIEW, rubric: RUBRIC, ...values };
  const options = { method, signal: AbortSignal.timeout(PATIENCE_MS) };
  const sent =
    method === "GET"
      ? fetch(`${name}?${new URLSearchParams(all)}`, options)
      : fetch(name, { ...options, headers: { "Content-Type": "application/json" }, body: JSON.stringify(all) });
  const reply = await sent.catch(() => {
    throw new Error("lenscheck review does not answer. If it has stopped, start it again and open its new address");
  });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

// Actions run in the order of their keys, so that typing ahead loses none. After a failure, only a retry runs,
// or a new answer: the keys that were typed ahead were meant for another case.
function act(action, failure = "Not loaded") {
  const failedBefore = retry;
  actions = actions.then(async () => {
    if (retry !== failedBefore) return;
    try {
      await action();
      retry = null;
      unsaved = false;
    } catch (error) {
      retry = () => act(action, failure);
      unsaved = failure === NOT_SAVED;
      byId("cause").textContent = `${failure}: ${error.message}.`;
    }
    byId("problem").hidden = !retry;
    byId("loading").hidden = true;
  });
}

function load(id) {
  if (!loaded.has(id)) {
    loaded.set(id, api("case", { id }));
    loaded.get(id).catch(() => loaded.delete(id));
  }
  return loaded.get(id);
}

async function lookAhead() {
  const from = current;
  const queue = await api("queue", from ? { after: from.id } : {});
  if (from !== current) return;
  upcoming = queue.ids;
  byId("empty").textContent = queue.if_empty;
  for (const id of loaded.keys()) if (!upcoming.includes(id)) loaded.delete(id);
  upcoming.forEach(load);
}

async function open(id) {
  current = id ? await load(id) : null;
  loaded.delete(id);
  upcoming = upcoming.filter((one) => one !== id);
  byId("note").value = current?.label?.note ?? "";
  draw();
  scrollTo(0, 0);
  if (current) lookAhead().catch(() => {}); // moveOn asks again, and shows the failure
}

async function moveOn() {
  if (!upcoming.length) await lookAhead();
  await open(upcoming[0]);
}

function ratingText({ rating, passed }) {
  const word = passed ? "Pass" : "Fail";
  return element("b", { className: passed ? "passed" : "failed" }, current.rubric.scale === "0/1" ? word : `${word}, ${rating}`);
}

function drawOutcome() {
  const { row, label, example } = current;
  const rated = label && label.rating !== null;
  const agree = rated && label.passed === row.passed;
  byId("outcome").className = rated ? (agree ? "agree" : "differ") : "";
  const parts = [
    rated && element("span", {}, element("bdi", {}, label.mine ? "You" : label.reviewer), ": ", ratingText(label)),
    row && element("span", {}, "Judge (", element("bdi", {}, row.model), "): ", ratingText(row)),
    rated && element("span", { className: "quiet" }, agree ? "Agreed" : "Disagreed"),
    !row && element("span", { className: "quiet" }, "The judge's verdict appears once you have answered."),
    example && element("small", {}, example),
  ];
  byId("outcome").replaceChildren(...parts.filter(Boolean));
}

function ratingButton({ key, text, rating, passed }) {
  const button = element("button", { className: passed ? "passed" : "failed" }, text, " ", text !== key && element("kbd", {}, key.toUpperCase()));
  button.dataset.key = key;
  button.ariaPressed = current.label?.rating === rating;
  button.onclick = () => press(key);
  return button;
}

function drawCase() {
  const { case_id, agent, version, shown, pictures, row, rubric } = current;
  const nodes = evidence(shown, row ?? { case_id, ...NO_VERDICT }, pictures).filter(Boolean);
  const large = nodes.find((node) => node.matches(".images, .steps"));
  const title = element("h3", {}, element("bdi", {}, case_id), element("small", {}, element("bdi", {}, [agent, version].filter(Boolean).join(" "))));
  const texts = element("div", { id: "texts", tabIndex: 0 }, title, ...nodes.filter((node) => node !== large));
  byId("case").replaceChildren(large, texts);
  whenPlaced(texts, scrollToMark);
  const [question, criteria, dimensions] = byId("standard").children;
  const [, firstSentence, rest] = rubric.criteria.match(/^(.*?(?:[.?!](?=\s)|$))(.*)/s);
  question.textContent = firstSentence;
  criteria.textContent = rest;
  dimensions.replaceChildren(...rubric.dimensions.map((one) => element("li", {}, one)));
  drawOutcome();
}

function draw() {
  for (const id of ["case", "asking", "next"]) byId(id).hidden = !current;
  byId("empty").hidden = Boolean(current);
  byId("skip").hidden = !current || VIEW === "disagreements" || Boolean(current.label);
  byId("teach").hidden = !current || VIEW !== "disagreements";
  byId("ratings").replaceChildren(...(current?.choices ?? []).map(ratingButton));
  if (!current) return;
  byId("next").disabled = !canMoveOn();
  byId("teach").disabled = !canTeach();
  drawCase();
}

// Passing over a case in silence would bias the sample, so it takes a skip, which is saved.
const canMoveOn = () => current && (VIEW !== "label" || current.label);
const canTeach = () => VIEW === "disagreements" && current && !current.example && current.label.passed !== current.row.passed;

async function drawFigures() {
  if (++figuresAsked > 1) return; // one request at a time, so that quick answers cannot pile them up
  const { figures, advice, enough, waiting } = await api("progress").catch((error) => ({
    figures: [],
    advice: `The figures are not available: ${error.message}.`,
    waiting: {},
  }));
  setTimeout(() => {
    const isStale = figuresAsked > 1;
    figuresAsked = 0;
    if (isStale) drawFigures();
  }, FIGURES_PAUSE_MS);
  const figure = ({ name, value, interval }) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, value, interval && element("small", {}, ` ${interval}`)));
  byId("figures").replaceChildren(...figures.map(figure));
  Object.assign(byId("advice"), { textContent: advice, className: enough ? "enough" : "" });
  for (const [view, count] of Object.entries(waiting)) byId(`to-${view}`).lastChild.textContent = count.toLocaleString("en");
}

async function save(rating) {
  Object.assign(current, await api("label", { id: current.id, rating, note: byId("note").value }, "POST"));
  drawFigures();
  if (rating === null) return;
  draw();
  byId("outcome").scrollIntoView({ block: "center" });
}

function undo() {
  let undone; // a retry must not undo a second answer
  act(async () => {
    if (unsaved) return; // the answer that was not saved is the one that is taken back
    undone ??= await api("undo", {}, "POST");
    if (!undone.id) return;
    drawFigures();
    upcoming = [];
    loaded.clear();
    await open(undone.id);
  }, "Not undone");
}

function skip() {
  let skipped = false;
  act(async () => {
    if (byId("skip").hidden) return;
    if (!skipped) await save(null);
    skipped = true;
    await moveOn();
  }, NOT_SAVED);
}

// What a key means is decided in its turn, when the case that it was meant for is on the page.
function press(key) {
  if (key === "r") return retry?.();
  if (key === "u") return undo();
  if (key === "s") return (unsaved && byId("skip").hidden) || skip();
  if (key === "Enter") return unsaved || act(() => canMoveOn() && moveOn());
  if (key === "e") return unsaved || act(() => canTeach() && askForExample());
  const choice = () => current?.choices.find((one) => one.key === key);
  if (!retry || choice()) act(() => choice() && save(choice().rating), NOT_SAVED);
}

function askForExample() {
  byId("example-image").value = "";
  byId("example-reason").value = byId("note").value;
  byId("example-problem").textContent = "";
  byId("example").showModal();
}

byId("example-form").onsubmit = async (event) => {
  event.preventDefault();
  const values = { id: current.id, image: byId("example-image").value, reason: byId("example-reason").value };
  try {
    Object.assign(current, await api("example", values, "POST"));
    byId("example").close();
    draw();
    drawFigures();
  } catch (error) {
    byId("example-problem").textContent = `Not saved: ${error.message}.`;
  }
};
byId("example-cancel").onclick = () => byId("example").close();

// A note that is written after the rating is saved with it.
byId("note").onchange = () => current?.label && act(() => save(current.label.rating), NOT_SAVED);
byId("rubric").onchange = () => (location.search = new URLSearchParams({ view: VIEW, rubric: byId("rubric").value }));
for (const button of document.querySelectorAll("[data-key]")) {
  button.onclick = () => {
    button.blur(); // or Enter would press it again
    press(button.dataset.key);
  };
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || document.querySelector("dialog[open]")) return;
  if (event.target === byId("note")) return void (["Enter", "Escape"].includes(event.key) && event.target.blur());
  const key = event.key === "ArrowRight" ? "Enter" : event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.target.matches("select") || (key === "Enter" && event.target.matches(event.key === key ? "a, button, summary" : "audio"))) return;
  if (!/^(Enter|[0-9ceonrsuz])$/.test(key)) return;
  event.preventDefault();
  if (event.repeat) return;
  if (key === "n") byId("note").focus();
  else if (key === "z") byId("case").querySelector(".images button")?.click();
  else press(key);
});

// Back closes the viewer, as in the report, instead of leaving the page.
document.addEventListener("enlarged", () => history.state?.viewer || history.pushState({ viewer: true }, ""));
window.onpopstate = () => byId("viewer").close();
history.replaceState(null, "");
window.onbeforeunload = (event) => void (unsaved && event.preventDefault());

act(moveOn);
drawFigures();
