// Where the page lies on the canvas. The page's coordinates are those of its plan; the canvas's are screen pixels.

import { clamp } from "./dom.js";

// From 1 up they are whole, so that every pixel of the page is the same size.
const STEPS = [1 / 64, 1 / 32, 1 / 16, 1 / 12, 1 / 8, 1 / 6, 1 / 4, 1 / 3, 1 / 2, 2 / 3, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32];
const MARGIN = 24;

/** The box that a matrix makes of one, as left, top, right and bottom. */
export function mapBox(matrix, [left, top, right, bottom]) {
  const [one, other] = [{ x: left, y: top }, { x: right, y: bottom }].map((point) => matrix.transformPoint(point));
  return [Math.min(one.x, other.x), Math.min(one.y, other.y), Math.max(one.x, other.x), Math.max(one.y, other.y)];
}

/** A canvas's size and the matrix with which a page, turned, fills it. */
export function miniature({ width, height }, turn, side) {
  const scaled = turn.scale(side / Math.max(width, height));
  const [left, top, right, bottom] = mapBox(scaled, [0, 0, width, height]);
  const [across, down] = [right - left, bottom - top].map((length) => Math.max(1, Math.round(length)));
  return { size: { width: across, height: down }, matrix: new DOMMatrix().translate(-left, -top).multiply(scaled) };
}

export class Camera {
  centre = { x: 0, y: 0 };
  /** A step, or null to fit the whole page. */
  zoom = null;
  quarters = 0;

  constructor(canvas, page) {
    this.canvas = canvas;
    this.page = page;
  }

  get turn() {
    let [a, b, c, d] = this.page.turn;
    for (let count = 0; count < this.quarters; count++) [a, b, c, d] = [-b, a, -d, c];
    return new DOMMatrix([a, b, c, d, 0, 0]);
  }

  /** Half the canvas, along the page's own axes. */
  get #reach() {
    const { width, height } = this.canvas;
    return this.turn.a ? { x: width / 2, y: height / 2 } : { x: height / 2, y: width / 2 };
  }

  get fitted() {
    const [{ x, y }, { width, height }] = [this.#reach, this.page];
    const scale = Math.min(Math.max(2 * x - MARGIN, 1) / width, Math.max(2 * y - MARGIN, 1) / height);
    return scale < 1 ? scale : Math.min(Math.floor(scale), STEPS.at(-1));
  }

  get scale() {
    return this.zoom ?? this.fitted;
  }

  /** The centre, as far as the page can be moved. An edge may come a little way in, to show its outline. */
  get #held() {
    const along = (axis, length) => {
      const reach = (this.#reach[axis] - MARGIN) / this.scale;
      return this.zoom && length > 2 * reach ? clamp(this.centre[axis], reach, length - reach) : length / 2;
    };
    return { x: along("x", this.page.width), y: along("y", this.page.height) };
  }

  /** Turns the page, and puts its corner on a whole screen pixel. */
  get placing() {
    const centre = this.turn.scale(this.scale).transformPoint(this.#held);
    const [x, y] = [this.canvas.width / 2 - centre.x, this.canvas.height / 2 - centre.y].map(Math.round);
    return new DOMMatrix().translate(x, y).multiply(this.turn);
  }

  get matrix() {
    return this.placing.scale(this.scale);
  }

  /** The part of the page's plane that is in view. */
  get box() {
    return mapBox(this.matrix.inverse(), [0, 0, this.canvas.width, this.canvas.height]);
  }

  pan(x, y) {
    const [step, from] = [this.turn.scale(this.scale).inverse().transformPoint({ x, y }), this.#held];
    this.centre = { x: from.x + step.x, y: from.y + step.y };
  }

  /** What is under a point of the canvas stays there. */
  zoomTo(zoom, { x, y } = { x: this.canvas.width / 2, y: this.canvas.height / 2 }) {
    const held = this.matrix.inverse().transformPoint({ x, y });
    this.zoom = zoom;
    const offset = this.turn.scale(this.scale).inverse()
      .transformPoint({ x: x - this.canvas.width / 2, y: y - this.canvas.height / 2 });
    this.centre = { x: held.x - offset.x, y: held.y - offset.y };
  }

  step(inwards, point) {
    const { scale, fitted } = this;
    const next = inwards ? STEPS.find((s) => s > scale * 1.05) : STEPS.findLast((s) => s < scale / 1.05);
    if (inwards || next >= Math.min(fitted, 1)) this.zoomTo(next ?? scale, point);
    else if (fitted < 1) this.zoomTo(null);
  }
}
