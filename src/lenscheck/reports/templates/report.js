// The list of results, with its filters and pages. evidence.js comes before it.

const PAGE_SIZE = 20;
const BADGES = { failed: "Failed", error: "Error", passed: "Passed", skipped: "Skipped" };

const data = JSON.parse(byId("data").textContent);
const number = (count) => count.toLocaleString("en");
let matching = [];
let page = 1;

function article(row) {
  const agent = [row.agent, row.version].filter(Boolean).join(" ");
  const judged = `${row.judged_at.slice(0, 19).replace("T", " ")} UTC`;
  const facts = [agent, row.rubric, row.rating !== null && `rated ${row.rating}`, `judge ${row.model}`, judged];
  return element(
    "article",
    { className: "card" },
    element(
      "h3",
      {},
      element("span", { className: `badge ${row.outcome}` }, BADGES[row.outcome]),
      element("bdi", {}, row.case_id),
      element("small", {}, ...facts.filter(Boolean).flatMap((fact) => [" · ", element("bdi", {}, fact)]).slice(1)),
    ),
    ...evidence(data.cases[row.case], row, data.pictures),
  );
}

function show(wanted) {
  const pages = Math.max(1, Math.ceil(matching.length / PAGE_SIZE));
  page = Math.min(pages, Math.max(1, Math.trunc(wanted) || 1));
  const start = (page - 1) * PAGE_SIZE;
  const rows = matching.slice(start, start + PAGE_SIZE);
  byId("rows").replaceChildren(...rows.map(article));
  byId("count").textContent = rows.length
    ? `${number(start + 1)}–${number(start + rows.length)} of ${number(matching.length)}, newest first`
    : "none match the filters";
  Object.assign(byId("page"), { value: page, max: pages });
  byId("pages").textContent = `of ${number(pages)}`;
  byId("pager").hidden = pages === 1;
  byId("previous").disabled = page === 1;
  byId("next").disabled = page === pages;
}

function turnTo(wanted) {
  show(wanted);
  byId("results").focus();
  byId("results").scrollIntoView();
}

function filter() {
  const [agent, rubric, outcome] = ["agent", "rubric", "outcome"].map((id) => byId(id).value);
  for (const node of document.querySelectorAll("[data-agent]")) {
    node.hidden = (agent && node.dataset.agent !== agent) || (rubric && node.dataset.rubric !== rubric);
  }
  matching = data.rows.filter(
    (row) =>
      (!agent || row.agent === data.agents[agent]) &&
      (!rubric || row.rubric === data.rubrics[rubric]) &&
      (!outcome || row.outcome === outcome),
  );
  show(1);
}

document.querySelector("nav").onchange = filter;
byId("previous").onclick = () => turnTo(page - 1);
byId("next").onclick = () => turnTo(page + 1);
byId("page").onchange = (event) => turnTo(event.target.valueAsNumber);
// A browser restores the filters' values after this script has run, when the page is opened again from history.
window.onpageshow = filter;
