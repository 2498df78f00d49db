// Joins the parts, and keeps them in step with the server, which holds the files and every correction.

import { mapBox } from "./camera.js";
import { $, clearMessages, tell } from "./dom.js";
import { followKeys } from "./keys.js";
import { List } from "./list.js";
import { offerOpening } from "./opening.js";
import { Outlines } from "./outlines.js";
import { Panel } from "./panel.js";
import { offerSaving } from "./saving.js";
import { call } from "./server.js";
import { Viewer } from "./viewer.js";

const QUICK_POLL = 50, SLOW_POLL = 700; // Milliseconds, while the command's files are being listed.
const NUDGE_PIXELS = 8;
const viewer = new Viewer();
const outlines = new Outlines(viewer, { correct, choose });
const panel = new Panel({ correct, choose, smooth });
const list = new List({ show, close });

/** The picture in view: its `id`, and what gives up its requests. */
let shown = null;
/** Whether the user last asked for whole pages. Otherwise each opens at true size, where dots can be judged. */
let wholePages = sessionStorage.wholePages === "true";
let queue = Promise.resolve(), queued = 0, latestSmoothing = null, opening = false;

// Files and pages

function listed(answer) {
  const place = list.ids.indexOf(shown?.id), { files } = answer;
  opening = answer.opening;
  list.set(files);
  allow(answer.can);
  const { ids } = list;
  $("desk").hidden = !(files.length || opening);
  $("empty").hidden = !$("desk").hidden;
  $("save").disabled = !ids.length;
  $("smooth-all").hidden = files.length < 2;
  const asked = location.hash ? Number(location.hash.slice(1)) : null;
  const id = [answer.show, shown?.id, asked, ids[place], ids.at(place < 0 ? 0 : -1)].find((each) => ids.includes(each));
  if (id !== undefined) return show(id);
  leave();
  $("panel").hidden = $("tools").hidden = true;
  if (!opening) fail("No file could be opened", "", "The list says why. Drop other files here, or choose Open.");
}

function leave() {
  shown?.requests.abort();
  shown = outlines.chosen = outlines.draft = null;
  viewer.close();
  $("failure").hidden = true;
  document.title = "saldl";
}

async function show(id) {
  if (shown?.id === id) return;
  const { file, label } = list.pages.get(id);
  const quarters = shown?.file === file ? (viewer.camera?.quarters ?? 0) : 0;
  leave();
  const { signal } = (shown = { id, file, requests: new AbortController() }).requests;
  history.replaceState(null, "", `/#${id}`);
  document.title = `${[file.name, label].filter(Boolean).join(", ")} · saldl`;
  $("panel").hidden = $("tools").hidden = false;
  list.pause(true);
  list.mark(id);
  panel.name(file, label);
  const failed = (error) => {
    if (signal.aborted) return;
    if (error.status === 409) return inTurn(refresh, { quietly: true });
    list.fail(id);
    fail("This page cannot be shown", error.message, "Go on with another page, or close this file with ×. The others are not affected.");
  };
  try {
    viewer.open(id, await call("GET", `pictures/${id}/size`, undefined, signal), failed);
    viewer.move((camera) => Object.assign(camera, { quarters }));
    const found = await call("GET", `pictures/${id}`, undefined, signal);
    viewer.move((camera) => Object.assign(camera, firstView(found, camera)));
    described(found);
  } catch (error) {
    failed(error);
  }
}

function firstView({ id, restores, focus: [x, y] }, camera) {
  const last = JSON.parse(sessionStorage.view ?? "{}"), zoom = Math.round(Math.max(devicePixelRatio, 1));
  if (last.id === id && last.name === shown.file.name) return last.camera;
  return wholePages || camera.zoom || !restores || camera.fitted >= zoom ? {} : { zoom, centre: { x, y } };
}

function described(found) {
  allow(found.can);
  const overview = list.describe(found).catch(() => null);
  if (found.id !== shown?.id || !viewer.camera) return;
  viewer.found = found;
  choose(outlines.chosen < found.regions.length ? outlines.chosen : null);
  overview.then((bitmap) => viewer.move(() => found.id === shown.id && (viewer.overview = bitmap)));
}

function fail(title, reason, advice) {
  for (const [part, text] of Object.entries({ title, reason, advice })) $(`failure-${part}`).textContent = text;
  $("retry").hidden = !shown;
  $("failure").hidden = false;
  $("tools").hidden = true;
  viewer.close();
  if (shown) panel.show(null, null);
}

function turnPage(by) {
  const { ids } = list, id = ids[ids.indexOf(shown?.id) + by];
  if (id !== undefined) show(id);
}

function close(file) {
  inTurn(async () => {
    listed(await call("DELETE", `files/${file.id}`));
    tell(`Closed ${file.name}. Undo brings it back.`, { bad: false });
  });
}

// Corrections

/** Changes reach the server one at a time, in the order in which they were made. */
function inTurn(work, { quietly = false } = {}) {
  if (!quietly) clearMessages();
  queued++;
  viewer.redraw();
  queue = queue.then(work).catch(async (error) => {
    tell(`That was not changed: ${error.message}.`);
    await refresh().catch(() => {});
    if (viewer.found) panel.show(viewer.found, outlines.chosen);
  }).finally(() => {
    queued--;
    viewer.redraw();
  });
  return queue;
}

async function refresh(id = shown?.id) {
  if (id !== undefined) described(await call("GET", `pictures/${id}`));
}

function refreshAll() {
  list.doubt();
  return viewer.found && refresh();
}

/** Takes a correction, or what makes one from the picture as it then is, or null to drop them all. */
function correct(given, gesture) {
  const { id } = shown, { draft } = outlines;
  inTurn(async () => {
    const before = list.pages.get(id).found, correction = typeof given === "function" ? given(before) : given;
    const edit = call("POST", `pictures/${id}/edit`, { revision: before.revision, correction, gesture });
    const found = await edit.finally(() => outlines.draft === draft && (outlines.draft = null));
    if (id === shown?.id && correction?.do === "draw") outlines.chosen = found.regions.length - 1;
    if (!correction || correction.do === "delete") outlines.chosen = null;
    described(found);
    const { kind } = found.regions[correction?.region ?? found.regions.length - 1] ?? {};
    if (kind === "keep" && (correction?.kind ?? "keep") !== "keep") tell("That area has no dots, so it is kept.", { bad: false });
  });
}

/** While the slider is dragged, only its latest value is sent. */
function smooth(wish) {
  const { id } = shown;
  latestSmoothing = wish;
  return inTurn(async () => {
    if (wish === latestSmoothing || wish.gesture !== latestSmoothing.gesture) {
      described(await call("POST", `pictures/${id}/smooth`, wish));
    }
  });
}

function choose(index, reveal = false) {
  outlines.chosen = index;
  if (viewer.found) panel.show(viewer.found, index);
  viewer.move((camera) => {
    if (!reveal || index === null) return;
    const [left, top, right, bottom] = viewer.found.regions[index].box, [x0, y0, x1, y1] = camera.box;
    const centre = { x: (left + right) / 2, y: (top + bottom) / 2 };
    if (centre.x < x0 || centre.x > x1 || centre.y < y0 || centre.y > y1) camera.centre = centre;
  });
}

function nudge(x, y) {
  const { camera } = viewer, region = outlines.chosen;
  const step = camera.turn.inverse().scale(Math.ceil(NUDGE_PIXELS / camera.scale)).transformPoint({ x, y });
  const shift = new DOMMatrix().translate(step.x, step.y);
  const moved = ({ regions }) => ({ do: "move", region, box: mapBox(shift, regions[region].box).map(Math.round) });
  correct(moved, `nudge ${shown.id} ${region}`);
}

function allow(can) {
  for (const way of ["undo", "redo"]) $(way).disabled = !can[way];
}

for (const way of ["undo", "redo"]) {
  $(way).onclick = () => inTurn(async () => {
    listed(await call("POST", way));
    await refreshAll();
  });
}

// The viewer's controls

viewer.addEventListener("draw", ({ detail: share }) => {
  const { camera, found } = viewer, failed = !$("failure").hidden;
  const work = failed ? ""
    : !camera ? (shown || opening ? "Opening…" : "")
    : !found ? "Looking for halftones…"
    : queued && outlines.draft?.kind === "auto" ? "Measuring…"
    : share < 1 && found.restores ? "Restoring…" : "";
  const text = outlines.tool && found
    ? `Drag over the area to ${outlines.tool === "keep" ? "keep" : "restore"}, or press Enter. Esc cancels.`
    : work;
  if ($("status").textContent !== text) Object.assign($("status"), { textContent: text, hidden: !text });
  const busy = Boolean(work || queued || (camera && share < 1));
  $("stage").ariaBusy = busy;
  list.pause(busy);
  if (!camera) return;
  $("zoom").textContent = `${Math.round(100 * camera.scale)}%`;
  $("fit").ariaPressed = !camera.zoom;
  const { zoom, centre, quarters } = camera;
  if (found) sessionStorage.view = JSON.stringify({ id: shown.id, name: shown.file.name, camera: { zoom, centre, quarters } });
});

for (const [id, change] of Object.entries({
  "zoom-in": (camera) => camera.step(true),
  "zoom-out": (camera) => camera.step(false),
  zoom: (camera) => camera.zoomTo(1),
  fit: (camera) => camera.zoomTo(null),
  turn: (camera) => (camera.quarters = (camera.quarters + 1) % 4),
})) {
  $(id).onclick = () => {
    if (id === "fit" || id === "zoom") sessionStorage.wholePages = wholePages = id === "fit";
    viewer.move(change);
  };
}
for (const button of document.querySelectorAll("button[data-tool]")) {
  button.onclick = () => {
    outlines.tool = button.dataset.tool;
    $("canvas").focus({ preventScroll: true });
  };
}
$("show-outlines").onclick = ({ target }) => (target.ariaPressed = !$("stage").classList.toggle("bare"));
$("help").onclick = () => $("keys").showModal();
$("retry").onclick = () => {
  const { id } = shown;
  leave();
  show(id);
};

followKeys({ viewer, outlines, turnPage, nudge, choose });
offerOpening(listed, () => inTurn(refreshAll, { quietly: true }));
offerSaving(() => ({ files: list.files, shown: shown.file }), () => queue);

history.replaceState(null, "", `/${location.hash}`); // The cookie has the token now.
do {
  listed(await call("GET", "files"));
  if (opening) await new Promise((wake) => setTimeout(wake, shown ? SLOW_POLL : QUICK_POLL));
} while (opening);
