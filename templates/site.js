// A cell's data-key is its flat index in an array whose axes are the value columns, then grid.axes.
const grid = JSON.parse(document.getElementById("grid").textContent);
const searchForm = document.querySelector("form");
const searchBox = document.getElementById("find");
const statusLine = document.getElementById("status");
const offGridPanel = document.getElementById("off-grid");
const copyButton = document.getElementById("copy");

const CONFIDENCE_KINDS = ["level", "alpha", "sigma"];
const RELATIVE_TOLERANCE = 1e-12;
const NUMBER_PATTERN = /^([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)(%|σ|sigma)?$/i;

const cells = Array.from(document.querySelectorAll("[data-key]"), (element) => {
  let flatIndex = Number(element.dataset.key);
  const indices = [];
  for (const axis of grid.axes.toReversed()) {
    indices.unshift(flatIndex % axis.labels.length);
    flatIndex = Math.floor(flatIndex / axis.labels.length);
  }
  return { element, indices, column: grid.values[flatIndex] };
});

// Returns null unless the text is a number, which may end in %, σ or sigma.
function parseNumber(text) {
  const [, digits, suffix] = text.replaceAll("−", "-").match(NUMBER_PATTERN) ?? [];
  if (!digits) return null;
  if (suffix === "%") return { value: digits / 100, unit: "%", text: `${digits}%` };
  return { value: Number(digits), unit: suffix ? "sigma" : "", text: digits };
}

// Each term is NAME=POINT, or a bare point. Named terms come first, since they choose their axes.
function parseTerms(query) {
  const compact = query.replace(/\s*=\s*/g, "=").replace(/(\d)\s+(%|σ|sigma(?!=))/gi, "$1$2");
  const terms = compact.toLowerCase().split(/[\s,;]+/).filter(Boolean).map((term) => {
    const [text, name = ""] = term.split("=").reverse();
    return { name, text, number: parseNumber(text) };
  });
  return terms.sort((first, second) => Boolean(second.name) - Boolean(first.name));
}

function acceptsTerm(axis, { name, number }) {
  if (name) return axis.aliases.some((alias) => alias.startsWith(name));
  if (!number) return axis.is_text;
  if (number.unit === "sigma") return axis.is_confidence || axis.name === "sigma";
  if (number.unit === "%") return axis.is_confidence || axis.is_probability;
  return !axis.is_text;
}

// Returns the keyword that a term gives. A confidence may be of another kind than its axis.
function selectKeyword(axis, { name, number }) {
  if (!axis.is_confidence) return axis.name;
  if (number.unit === "sigma") return "sigma";
  if (CONFIDENCE_KINDS.includes(name)) return name;
  if (number.unit === "%") return number.value >= 0.5 ? "level" : "alpha";
  return axis.name;
}

// Returns the index of the term's point or else those of its neighbours, or null if it is invalid.
function locateTerm(axis, term) {
  if (axis.is_text) {
    const index = axis.labels.indexOf(term.text);
    return index < 0 ? null : { indices: [index], isExact: true, keyword: axis.name, text: term.text };
  }
  if (!term.number) return null;
  const { value, text, unit } = term.number;
  const keyword = selectKeyword(axis, term);
  const points = axis.points[keyword]?.map(Number);
  if (!points || (unit === "sigma" && keyword !== "sigma")) return null;
  const index = points.findIndex((point) => Math.abs(point - value) <= RELATIVE_TOLERANCE * Math.abs(value));
  if (index >= 0) return { indices: [index], isExact: true, keyword, text };
  const [low, high] = axis.domains[keyword].map(Number);
  if (value < low || value > high || (axis.is_integer && !Number.isInteger(value))) return null;
  const sorted = points.toSorted((first, second) => first - second);
  const neighbours = [sorted.findLast((point) => point < value), sorted.find((point) => point > value)];
  const indices = neighbours.map((point) => points.indexOf(point)).filter((found) => found >= 0);
  return { indices, isExact: false, keyword, text };
}

// Returns a location for each axis that a term gives, or null if any term is invalid.
function locateTerms(terms) {
  const locations = new Map();
  for (const term of terms) {
    const candidates = grid.axes.filter((axis) => !locations.has(axis) && acceptsTerm(axis, term));
    // A bare percentage is a confidence before it is any other probability.
    const axis = candidates.find(
      (candidate) => candidate.aliases.includes(term.name) || (!term.name && term.number?.unit && candidate.is_confidence),
    ) ?? candidates[0];
    const location = axis && locateTerm(axis, term);
    if (!location) return null;
    locations.set(axis, location);
  }
  return locations;
}

function findCellsAt(locations) {
  return cells.filter((cell) =>
    grid.axes.every((axis, i) => locations.get(axis)?.indices.includes(cell.indices[i]) ?? true),
  );
}

function findCellsByValue({ name, number }) {
  if (name || !number) return [];
  return cells.filter((cell) => parseNumber(cell.element.textContent)?.value === number.value);
}

// Describes the cells of one grid point, naming only those axes.
function describePoint(pointCells, axes) {
  const { indices } = pointCells[0];
  const keys = axes.map((axis) => `${axis.name} = ${axis.labels[indices[grid.axes.indexOf(axis)]]}`);
  const values = pointCells.map((cell) => `${cell.column} = ${cell.element.textContent}`);
  return `${keys.join(", ")}: ${values.join(", ")}`;
}

function groupByPoint(found) {
  return [...Map.groupBy(found, (cell) => String(cell.indices)).values()];
}

function showMatches(matches) {
  const points = groupByPoint(matches);
  const count = points.length > 1 ? ` (${matches.length} cells match)` : "";
  statusLine.textContent = describePoint(points[0], grid.axes) + count;
  for (const cell of matches) cell.element.classList.add("match");
}

// A command needs every axis, so those that the query leaves out take their first point.
function completeLocations(locations) {
  return new Map(grid.axes.map((axis) => {
    const label = axis.labels[0];
    const number = parseNumber(label);
    const keyword = number?.unit === "sigma" ? "sigma" : axis.name;
    const text = number?.text ?? (axis.is_text ? label : axis.points[axis.name][0]);
    return [axis, locations.get(axis) ?? { indices: [0], isExact: true, keyword, text }];
  }));
}

function showNeighbours(locations) {
  const neighbours = findCellsAt(locations);
  const offGridAxes = grid.axes.filter((axis) => !locations.get(axis).isExact);
  const items = groupByPoint(neighbours).map((pointCells) =>
    Object.assign(document.createElement("li"), { textContent: describePoint(pointCells, offGridAxes) }),
  );
  const options = [...locations.values()].map(({ keyword, text }) => `--${keyword.replaceAll("_", "-")} ${text}`);
  const keys = [...locations.values()].map(({ keyword, text }) => `${keyword} = ${text}`);
  statusLine.textContent = `${keys.join(", ")} is off the grid. The nearest cells:`;
  document.getElementById("neighbours").replaceChildren(...items);
  const words = [grid.command, ...options].map((text) => Object.assign(document.createElement("span"), { textContent: text }));
  document.getElementById("command").replaceChildren(...words.flatMap((word) => [" ", word]).slice(1));
  offGridPanel.hidden = false;
  for (const cell of neighbours) cell.element.classList.add("neighbour");
  return neighbours;
}

// Scrolls the first cell into view, and centres the cells together if they fit.
function scrollToCells(found) {
  // The toolbar stays at the top of the window, and the table fits itself in below it.
  document.body.style.setProperty("--toolbar-height", `${searchForm.parentElement.offsetHeight}px`);
  const scroller = found[0].element.closest(".scroller");
  const frame = scroller.getBoundingClientRect();
  const [first, last] = [found[0], found.at(-1)].map((cell) => cell.element.getBoundingClientRect());
  // The row headers cover the left of the frame.
  const left = frame.left + (scroller.querySelector("tbody .stub")?.offsetWidth ?? 0);
  const margin = Math.max(frame.right - left - (Math.max(last.right, first.right) - first.left), 0) / 2;
  scroller.scrollBy(first.left - left - margin, first.top - frame.top - frame.height / 2);
  scroller.scrollIntoView({ block: "nearest" });
}

function runSearch() {
  for (const cell of cells) cell.element.classList.remove("match", "neighbour");
  offGridPanel.hidden = true;
  statusLine.textContent = "";
  const terms = parseTerms(searchBox.value);
  if (!terms.length) return;
  const locations = locateTerms(terms);
  const isOnGrid = locations && [...locations.values()].every((location) => location.isExact);
  let found = isOnGrid ? findCellsAt(locations) : [];
  if (!found.length && terms.length === 1) found = findCellsByValue(terms[0]);
  if (found.length) showMatches(found);
  else if (locations && !isOnGrid) found = showNeighbours(completeLocations(locations));
  else statusLine.textContent = `No such cell. Type a printed value, or ${searchBox.placeholder}`;
  if (found.length) scrollToCells(found);
}

async function copyLatex() {
  const latexSource = document.getElementById("latex");
  try {
    await navigator.clipboard.writeText(latexSource.value);
    statusLine.textContent = "Copied the LaTeX.";
  } catch {
    latexSource.closest("details").open = true;
    latexSource.select();
    statusLine.textContent = "The browser refused. The LaTeX is selected: copy it from there.";
  }
}

searchForm.hidden = copyButton.hidden = false;
searchBox.addEventListener("input", runSearch);
searchForm.addEventListener("submit", (event) => {
  event.preventDefault();
  runSearch();
});
copyButton.addEventListener("click", copyLatex);
