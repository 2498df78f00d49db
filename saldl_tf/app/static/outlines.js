// Shows the regions over the viewer, and turns drags into corrections for the server to make.

import { mapBox } from "./camera.js";
import { $, capital, clamp, drag, element } from "./dom.js";

const [stage, canvas, layer, tags] = ["stage", "canvas", "outlines", "tags"].map($);
const CORNER = 10, LEAST_DRAG = 4, LEAST_NAMED_WIDTH = 150;

export const pathOf = ({ rings }) => rings.map((ring) => `M${ring.join("L")}Z`).join("");
const ringOf = ([left, top, right, bottom]) => [[left, top], [right, top], [right, bottom], [left, bottom]];

function shape(tag, attributes, ...children) {
  const made = document.createElementNS(layer.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export class Outlines {
  chosen = null;
  /** While a drag lasts and until the server answers: the `box`, and the `index` or the `kind` of its region. */
  draft = null;

  constructor(viewer, { correct, choose }) {
    Object.assign(this, { viewer, correct, choose });
    this.tool = "";
    viewer.addEventListener("draw", () => this.#draw());
    for (const each of [canvas, layer, tags]) each.addEventListener("pointerdown", (down) => this.#press(down));
  }

  /** `keep` or `auto` to draw such an area, or nothing to pan. */
  get tool() {
    return stage.dataset.tool;
  }

  set tool(name) {
    stage.dataset.tool = name;
    for (const button of document.querySelectorAll("button[data-tool]")) button.ariaPressed = button.dataset.tool === name;
    this.viewer.redraw();
  }

  /** For the keyboard: an area in the middle of the view. */
  drawInTheMiddle() {
    const { camera } = this.viewer;
    const limits = [camera.page.width, camera.page.height];
    const [left, top, right, bottom] = camera.box.map((side, index) => clamp(side, 0, limits[index % 2]));
    const [x, y] = [(right - left) / 4, (bottom - top) / 4];
    this.#add([left + x, top + y, right - x, bottom - y]);
  }

  /** From the page to the stage's CSS pixels. */
  get #matrix() {
    return new DOMMatrix().scale(canvas.getBoundingClientRect().width / canvas.width).multiply(this.viewer.camera.matrix);
  }

  #draw() {
    // A hidden canvas has no width until the frame after it is shown.
    const found = canvas.width ? this.viewer.found : null, { draft } = this;
    const regions = [...(found?.regions ?? [])];
    if (found && draft?.kind) regions.push({ kind: draft.kind, box: draft.box, rings: [ringOf(draft.box)] });
    const matrix = found && this.#matrix, size = [stage.clientWidth, stage.clientHeight];
    const drawn = regions.map((region, index) => this.#region(region, index, matrix, size)).filter(Boolean);
    layer.replaceChildren(...drawn.toSorted((one, other) => one.chosen - other.chosen).map(({ group }) => group));
    tags.replaceChildren(...drawn.flatMap(({ tag }) => tag ?? []));
  }

  #region(region, index, matrix, [width, height]) {
    const box = this.draft?.index === index ? this.draft.box : region.box;
    const [left, top, right, bottom] = mapBox(matrix, box);
    if (right < 0 || bottom < 0 || left > width || top > height) return null;
    const chosen = index === this.chosen || !region.name;
    const whole = left >= 0 && top >= 0 && right <= width && bottom <= height;
    const className = [region.kind === "keep" && "keep", chosen && "chosen", whole && "whole"].filter(Boolean).join(" ");
    const stretch = [0, 1].map((axis) => (box[axis + 2] - box[axis]) / (region.box[axis + 2] - region.box[axis]) || 1);
    const transform = matrix.translate(box[0], box[1]).scale(...stretch).translate(-region.box[0], -region.box[1]);
    const d = pathOf(region);
    const paths = ["halo", "line", "grip"].map((name) => shape("path", { class: name, d, transform }));
    const corners = (index === this.chosen ? ringOf(box) : []).map(([x, y], corner) => {
      const at = matrix.transformPoint({ x, y });
      const square = { x: at.x - CORNER / 2, y: at.y - CORNER / 2, width: CORNER, height: CORNER };
      const cursor = (2 * at.x < left + right) === (2 * at.y < top + bottom) ? "nwse-resize" : "nesw-resize";
      return shape("rect", { class: "corner", "data-corner": corner, cursor, ...square });
    });
    const group = shape("g", { class: className, "data-index": index }, ...paths, ...corners);
    if (!region.name) return { group, chosen };
    const named = chosen || Math.min(right, width) - Math.max(left, 0) > LEAST_NAMED_WIDTH;
    const tag = element("span", { className }, `${index + 1}${named ? ` · ${capital(region.name)}` : ""}`);
    tag.dataset.index = index;
    Object.assign(tag.style, { left: `${Math.max(left, 0) + 7}px`, top: `${Math.max(top, 0) + 7}px` });
    return { group, tag, chosen };
  }

  #press(down) {
    const { viewer } = this;
    if (down.button > 1 || !down.isPrimary || !viewer.camera) return;
    down.preventDefault();
    canvas.focus({ preventScroll: true, focusVisible: false });
    const at = (event) => viewer.camera.matrix.inverse().transformPoint(viewer.point(event));
    const start = at(down), held = down.target.closest("[data-index]");
    if (!viewer.found || down.button || !(this.tool || held)) {
      viewer.grab(down, () => viewer.found && this.choose(this.#under(start)));
    } else if (this.tool) {
      const boxTo = ({ x, y }) => mapBox(new DOMMatrix(), [start.x, start.y, x, y]);
      this.#sketch(down, { kind: this.tool }, (event) => boxTo(at(event)), (box) => this.#add(box));
    } else {
      const index = Number(held.dataset.index), { box } = viewer.found.regions[index], { corner } = down.target.dataset;
      const boxTo = ({ x, y }) => corner
        ? mapBox(new DOMMatrix(), [...ringOf(box)[(Number(corner) + 2) % 4], x, y])
        : mapBox(new DOMMatrix().translate(Math.round(x - start.x), Math.round(y - start.y)), box);
      const move = (to) => this.correct({ do: "move", region: index, box: to.map(Math.round) });
      this.choose(index);
      this.#sketch(down, { index }, (event) => boxTo(at(event)), move);
    }
  }

  /** Shows a box while it is dragged. Escape, or another page, drops it. */
  #sketch(down, what, boxAt, done) {
    let draft = null;
    const { camera } = this.viewer;
    const move = (event) => {
      const far = Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) >= LEAST_DRAG;
      if (camera !== this.viewer.camera || (draft ? draft !== this.draft : !far)) return;
      this.draft = draft = { ...what, box: boxAt(event) };
      this.viewer.redraw();
    };
    let live = false;
    const stop = () => {
      live = draft && draft === this.draft;
      this.draft = null;
      this.viewer.redraw();
    };
    const end = () => {
      if (!live) return;
      this.draft = draft;
      done(draft.box);
    };
    drag(down, move, end, stop);
  }

  #add(box) {
    this.correct({ do: "draw", kind: this.tool, box: box.map(Math.round) });
    this.tool = "";
  }

  /** The last region at a point of the page, since that lies on top. */
  #under({ x, y }) {
    const context = canvas.getContext("2d");
    const index = this.viewer.found.regions.findLastIndex((r) => context.isPointInPath(new Path2D(pathOf(r)), x, y, "evenodd"));
    return index < 0 ? null : index;
  }
}
