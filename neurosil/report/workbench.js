// The workbench's page. A picture is a string of 0 and 1, row after row. Users' text is only ever set as text.

const SIDES = ["float", "digital", "analog"];
const MOST_UNDOS = 100;
const given = document.body.dataset;
const $ = (id) => document.getElementById(id);

// `weights` is a loaded model, in base64. It stands until the patterns or the rule change.
let state = { rows: 0, columns: 0, patterns: [], chosen: 0, probe: "", weights: null };
const undos = [];
let running = new AbortController();
let saved;
let rule = $("rule").value;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const paragraph = (text, className = "") => element("p", { className }, text);
const blank = (rows = state.rows, columns = state.columns) => "0".repeat(rows * columns);
const withBit = (bits, k, bit) => bits.slice(0, k) + bit + bits.slice(k + 1);
const flipped = (bit) => (bit === "1" ? "0" : "1");
const chosen = () => state.patterns[state.chosen];
const drawing = () => ({ rows: state.rows, columns: state.columns, patterns: state.patterns });

function picture(bits, label, reference = bits) {
  const shape = (tag, attributes) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  };
  const square = (k) => `M${k % state.columns} ${Math.floor(k / state.columns)}h1v1h-1z`;
  const path = (wanted) => [...bits].map((bit, k) => (wanted(bit, k) ? square(k) : "")).join("");
  const svg = shape("svg", { viewBox: `0 0 ${state.columns} ${state.rows}`, role: "img", "aria-label": label });
  svg.append(
    shape("path", { d: path((bit) => bit === "1"), fill: "#1c1f23" }),
    shape("path", { d: path((bit, k) => bit !== reference[k]), fill: "#e5352b", "fill-opacity": 0.5 }),
  );
  return svg;
}

// ---- Changes. Each clears the results, and drops any that are on their way.

function report(message) {
  $("problem").textContent = message;
  $("problem").hidden = !message;
}

function outdate() {
  running.abort();
  running = new AbortController();
  report("");
  $("notes").replaceChildren();
  $("recall").removeAttribute("aria-busy");
  for (const side of SIDES) $(side).replaceChildren(paragraph("Press Recall.", "note"));
}

function remember() {
  undos.push(state);
  if (undos.length > MOST_UNDOS) undos.shift();
}

function change(changes) {
  state = { ...state, ...changes };
  outdate();
  render();
}

function edit(changes) {
  remember();
  change(changes);
}

function withChosen(changes) {
  return { patterns: state.patterns.with(state.chosen, { ...chosen(), ...changes }), weights: null };
}

function start({ drawing, model }) {
  change({ ...drawing, chosen: 0, probe: drawing.patterns[0].bits, weights: model });
  saved = state.patterns;
}

// ---- Drawing

function makePad(pad, read, write) {
  const place = (target) => [...pad.children].indexOf(target);
  let ink = null;
  const paint = (k, bit) => k >= 0 && read()[k] !== bit && change(write(withBit(read(), k, bit)));
  pad.onpointerdown = (event) => {
    const k = place(event.target);
    if (k < 0 || event.button) return;
    remember();
    paint(k, (ink = flipped(read()[k])));
  };
  pad.onpointermove = (event) => ink && paint(place(document.elementFromPoint(event.clientX, event.clientY)), ink);
  for (const ending of ["pointerup", "pointercancel"]) addEventListener(ending, () => (ink = null));
  pad.onclick = (event) => {
    const k = place(event.target);
    // A click with no pointer is Space or Enter.
    if (k >= 0 && !event.detail) edit(write(withBit(read(), k, flipped(read()[k]))));
  };
  pad.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -state.columns, ArrowDown: state.columns }[event.key];
    if (!step) return;
    event.preventDefault();
    pad.children[place(event.target) + step]?.focus();
  };
  // The pad is one stop for Tab.
  pad.addEventListener("focusin", (event) => {
    for (const pixel of pad.children) pixel.tabIndex = pixel === event.target ? 0 : -1;
  });
  return () => {
    const { rows, columns } = state;
    if (pad.dataset.shape !== `${rows}x${columns}`) {
      pad.dataset.shape = `${rows}x${columns}`;
      [$("rows").value, $("columns").value] = [rows, columns];
      pad.style.gridTemplateColumns = `repeat(${columns}, 1fr)`;
      pad.style.width = `min(100%, ${columns * Math.min(2.2, 22 / rows)}rem)`;
      const label = (k) => `row ${Math.floor(k / columns) + 1}, column ${(k % columns) + 1}`;
      pad.replaceChildren(...[...read()].map((_, k) => element("button", { ariaLabel: label(k), tabIndex: k ? -1 : 0 })));
    }
    [...read()].forEach((bit, k) => pad.children[k].setAttribute("aria-pressed", bit === "1"));
  };
}

const pads = [
  makePad($("pattern"), () => chosen().bits, (bits) => withChosen({ bits })),
  makePad($("probe"), () => state.probe, (probe) => ({ probe })),
];

function thumbnail({ name, bits }, k) {
  const button = element("button", { title: name, ariaLabel: `Pattern ${name}` }, picture(bits, ""), element("span", {}, name || k + 1));
  button.setAttribute("aria-pressed", k === state.chosen);
  button.onclick = () => {
    state = { ...state, chosen: k };
    render();
    $("patterns").children[k].focus();
  };
  return button;
}

function render() {
  for (const draw of pads) draw();
  $("patterns").replaceChildren(...state.patterns.map(thumbnail));
  if ($("name").value !== chosen().name) $("name").value = chosen().name;
  $("add").disabled = state.patterns.length >= given.mostPatterns;
  $("remove").disabled = state.patterns.length < 2;
  $("undo").disabled = !undos.length;
  $("loaded").hidden = !state.weights;
  $("rule").value = state.weights ? "" : rule;
  for (const setting of document.querySelectorAll(".setting")) setting.hidden = Boolean(state.weights);
}

// ---- The server

async function ask(path, body, signal) {
  const sent = body instanceof FormData ? body : JSON.stringify(body);
  const response = await fetch(path, { method: "POST", body: sent, signal }).catch(() => {
    signal?.throwIfAborted();
    throw new Error("The workbench does not answer. Start 'neurosil workbench' again, and open its new address.");
  });
  const answer = await response.json();
  signal?.throwIfAborted();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

async function model() {
  if (state.weights) return state.weights;
  const settings = { rule, mode: $("mode").value, bias: $("bias").checked, zero_diagonal: $("zero_diagonal").checked };
  const stored = await ask("store", { drawing: drawing(), ...settings }, running.signal);
  $("notes").textContent = stored.notes.join(" ");
  return stored.model;
}

function panel(found, reference) {
  const [before, after] = found.energy.map((energy) => energy.toFixed(2));
  return [
    paragraph(found.verdict, found.matched ? "outcome" : "outcome failed"),
    picture(found.bits, found.verdict, reference),
    paragraph(`Energy ${before} \u2192 ${after}`, "energy"),
    ...found.plots.map(([alt, src]) => element("figure", {}, element("img", { src, alt }), element("figcaption", {}, alt))),
    ...found.lines.map((line) => paragraph(line, found.disagrees ? "failed" : "note")),
  ];
}

async function recall() {
  if ($("recall").hasAttribute("aria-busy") || !$("bits").reportValidity()) return;
  outdate();
  const { signal } = running;
  $("recall").setAttribute("aria-busy", true);
  for (const side of SIDES) $(side).replaceChildren(paragraph("Waiting\u2026", "note"));
  $("float").scrollIntoView({ block: "nearest" });
  const asked = { probe: state.probe, bits: $("bits").value ? $("bits").valueAsNumber : null, circuit: $("circuit").value };
  try {
    asked.model = await model();
  } catch (error) {
    if (signal.aborted) return;
    outdate();
    throw error;
  }
  let reference;
  for (const side of SIDES) {
    $(side).replaceChildren(paragraph("Running\u2026", "note"));
    try {
      const found = await ask("recall", { ...asked, side }, signal);
      if (side === "float") reference = found.bits;
      $(side).replaceChildren(...panel(found, reference));
    } catch (error) {
      if (signal.aborted) return;
      $(side).replaceChildren(paragraph(error.message, "verdict fail"));
    }
  }
  $("recall").removeAttribute("aria-busy");
}

// The browser saves it, so the browser's care for existing files applies.
function download(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function load() {
  const files = [...$("files").files];
  $("files").value = "";
  if (!files.length) return;
  if (files.reduce((sum, file) => sum + file.size, 0) > given.mostBytes || files.length > given.mostPatterns) {
    throw new Error(`The limit is ${given.mostBytes >> 20} MB, in ${given.mostPatterns} files.`);
  }
  const form = new FormData();
  for (const file of files) form.append("files", file);
  const opened = await ask("open", form);
  remember();
  start(opened);
}

// ---- Controls

const actions = {
  recall,
  load: () => $("files").click(),
  undo: () => change(undos.pop()),
  copy: () => edit({ probe: chosen().bits }),
  add() {
    const pattern = { name: String(state.patterns.length + 1), bits: blank() };
    edit({ patterns: [...state.patterns, pattern], chosen: state.patterns.length, weights: null });
  },
  remove() {
    edit({ patterns: state.patterns.toSpliced(state.chosen, 1), chosen: Math.max(0, state.chosen - 1), weights: null });
  },
  new() {
    if (!$("rows").reportValidity() || !$("columns").reportValidity()) return;
    const [rows, columns] = [$("rows").valueAsNumber, $("columns").valueAsNumber];
    if (rows * columns > given.mostPixels) throw new Error(`A grid may have ${given.mostPixels} pixels, not ${rows * columns}.`);
    remember();
    start({ drawing: { rows, columns, patterns: [{ name: "1", bits: blank(rows, columns) }] }, model: null });
  },
  damage() {
    if (!$("noise").reportValidity()) return;
    const bits = [...state.probe];
    const places = [...bits.keys()];
    for (let left = Math.max(1, Math.round((bits.length * $("noise").valueAsNumber) / 100)); left; left--) {
      const [k] = places.splice(Math.floor(Math.random() * places.length), 1);
      bits[k] = flipped(bits[k]);
    }
    edit({ probe: bits.join("") });
  },
  async "save-patterns"() {
    const drawn = drawing();
    download("patterns.txt", (await ask("text", drawn)).text);
    saved = drawn.patterns;
  },
  "save-model": async () => download("memory.npz", Uint8Array.from(atob(await model()), (byte) => byte.charCodeAt(0))),
};

const reporting = (action) => async () => {
  report("");
  try {
    await action();
  } catch (error) {
    if (error.name !== "AbortError") report(error.message);
  }
};

for (const [id, action] of Object.entries(actions)) $(id).onclick = reporting(action);
for (const id of ["mode", "bias", "zero_diagonal", "bits", "circuit"]) $(id).oninput = outdate;
$("files").onchange = reporting(load);
$("name").oninput = () => edit(withChosen({ name: $("name").value }));
$("rule").oninput = () => {
  rule = $("rule").value;
  (state.weights ? edit : change)({ weights: null });
};
addEventListener("beforeunload", (event) => state.patterns !== saved && event.preventDefault());
start(JSON.parse(given.start));
