// Draws before and after on the canvas, and moves the view.

import { Camera, mapBox, miniature } from "./camera.js";
import { $, clamp, drag } from "./dom.js";
import { inView, Tiles } from "./tiles.js";

const [stage, canvas, divider, map] = ["stage", "canvas", "divider", "map"].map($);
const WHEEL_STEP = 60, PINCH_STEP = 1.3, MAP_SIDE = 320;

/** Sends `draw` after each frame, with the share of the view that is done as its `detail`. */
export class Viewer extends EventTarget {
  camera = null;
  /** The server's description of the picture, once it has been looked at. */
  found = null;
  overview = null;
  #tiles = null;
  #split = 0.5;
  #frame = 0;
  /** The tiles of the last view that was complete, which stand in while finer ones are fetched. */
  #earlier = [];

  constructor() {
    super();
    this.#followSize();
    this.#followDivider();
    this.#followWheel();
    this.#followPinch();
    this.#followMap();
  }

  open(id, page, failed) {
    this.close();
    this.camera = new Camera(canvas, page);
    this.#tiles = new Tiles(id, () => this.redraw(), failed);
  }

  close() {
    this.#tiles?.close();
    this.camera = this.found = this.overview = this.#tiles = null;
    this.#earlier = [];
    this.redraw();
  }

  /** Calls `change` with the camera, if there is one. */
  move(change) {
    if (this.camera) change(this.camera);
    this.redraw();
  }

  flip() {
    this.#divide(this.#split > 0 ? 0 : 1);
  }

  redraw() {
    stage.ariaBusy = true;
    this.#frame ||= requestAnimationFrame(() => this.#draw());
  }

  /** Where a pointer is on the canvas. */
  point({ clientX, clientY }) {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    return { x: ((clientX - left) * canvas.width) / width, y: ((clientY - top) * canvas.height) / height };
  }

  /** Pans with a pointer that has gone down. If it does not move, that is a `click`. */
  grab(down, click) {
    let last = this.point(down), moved = false;
    const pan = (event) => {
      const now = this.point(event);
      moved ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > 3;
      if (!moved) return;
      this.move((camera) => camera.pan(last.x - now.x, last.y - now.y));
      last = now;
    };
    drag(down, pan, () => moved || click());
  }

  #draw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    const context = canvas.getContext("2d");
    context.clearRect(0, 0, canvas.width, canvas.height);
    divider.hidden = !this.found?.restores;
    divider.style.left = `${100 * this.#split}%`;
    divider.ariaValueNow = Math.round(100 * this.#split);
    this.#drawMap();
    const detail = this.camera && canvas.width ? this.#drawPage(context) : 0;
    this.dispatchEvent(new CustomEvent("draw", { detail }));
  }

  #drawPage(context) {
    const { camera, found } = this;
    const tiles = inView(camera);
    const matrix = camera.placing.scale(Math.max(camera.scale, 1));
    const edge = found?.restores ? Math.round(this.#split * canvas.width) : canvas.width;
    const hidden = (t) => mapBox(matrix, [t.left, t.top, t.left + t.width, t.top + t.height])[2] <= edge;
    const after = found?.restores ? tiles.toSorted((one, other) => hidden(one) - hidden(other)) : [];
    const missing = this.#tiles.want("before", tiles) + this.#tiles.want("after", after, found?.revision);

    for (const [side, left, right] of [["before", 0, edge], ["after", edge, canvas.width]]) {
      context.save();
      context.beginPath();
      context.rect(left, 0, right - left, canvas.height);
      context.clip();
      if (missing) this.#drawStandIn(context, side, tiles[0]);
      context.setTransform(matrix);
      context.imageSmoothingEnabled = false;
      for (const tile of tiles) this.#drawTile(context, side, tile);
      context.restore();
    }
    if (!missing) this.#earlier = tiles;
    return missing ? 1 - missing / (tiles.length + after.length) : 1;
  }

  #drawStandIn(context, side, current) {
    const { matrix, page } = this.camera;
    context.setTransform(matrix);
    if (this.overview) context.drawImage(this.overview, 0, 0, page.width, page.height);
    for (const tile of this.#earlier.filter(({ across }) => across < current?.across)) {
      context.setTransform(matrix.scale(page.width / tile.across, page.height / tile.down));
      const kept = this.#tiles.get(side, tile);
      if (kept) context.drawImage(kept.bitmap, tile.left, tile.top);
    }
  }

  /** What is not restored yet shows the scan under a veil, so that nobody takes it for the result. */
  #drawTile(context, side, tile) {
    const own = this.#tiles.get(side, tile);
    const shown = own ?? this.#tiles.get("before", tile);
    if (shown) context.drawImage(shown.bitmap, tile.left, tile.top);
    if (side === "after" && !own) {
      context.fillStyle = "#80808080";
      context.fillRect(tile.left, tile.top, tile.width, tile.height);
    }
  }

  #drawMap() {
    const { camera, overview } = this;
    map.hidden = !camera || !overview || camera.scale <= camera.fitted;
    if (map.hidden) return;
    const { size, matrix } = miniature(camera.page, camera.turn, MAP_SIDE);
    const context = Object.assign(map, size).getContext("2d");
    context.imageSmoothingQuality = "high";
    context.setTransform(matrix);
    context.drawImage(overview, 0, 0, camera.page.width, camera.page.height);
    context.resetTransform();
    const [left, top, right, bottom] = mapBox(matrix, camera.box);
    for (const [strokeStyle, lineWidth] of [["#fff", 8], ["#1f5fd6", 4]]) {
      Object.assign(context, { strokeStyle, lineWidth }).strokeRect(left, top, right - left, bottom - top);
    }
  }

  #divide(split) {
    this.#split = clamp(split, 0, 1);
    this.redraw();
  }

  /** The canvas has exactly the screen's pixels, whatever the system's or the browser's zoom. */
  #followSize() {
    const observer = new ResizeObserver(([{ contentRect, devicePixelContentBoxSize: [exact] = [] }]) => {
      const pixels = (length, known) =>
        Math.abs(known - length * devicePixelRatio) < 2 ? known : Math.round(length * devicePixelRatio);
      canvas.width = pixels(contentRect.width, exact?.inlineSize);
      canvas.height = pixels(contentRect.height, exact?.blockSize);
      this.#draw();
    });
    const exact = "devicePixelContentBoxSize" in ResizeObserverEntry.prototype;
    observer.observe(canvas, { box: exact ? "device-pixel-content-box" : "content-box" });
  }

  #followDivider() {
    divider.onpointerdown = (down) => drag(down, (event) => this.#divide(this.point(event).x / canvas.width));
    divider.onkeydown = (event) => {
      const step = { ArrowLeft: -0.02, ArrowDown: -0.02, ArrowRight: 0.02, ArrowUp: 0.02, Home: -1, End: 1 }[event.key];
      if (!step) return;
      event.preventDefault();
      this.#divide(this.#split + step);
    };
  }

  #followWheel() {
    let turned = 0;
    const zoom = (event) => {
      event.preventDefault();
      // A pinch on a touchpad comes as small steps with Ctrl.
      turned += event.deltaY * (event.deltaMode ? WHEEL_STEP : event.ctrlKey ? 4 : 1);
      if (Math.abs(turned) < WHEEL_STEP) return;
      this.move((camera) => camera.step(turned < 0, this.point(event)));
      turned = 0;
    };
    stage.addEventListener("wheel", zoom, { passive: false });
  }

  #followPinch() {
    let from = 0;
    stage.addEventListener("touchmove", ({ touches }) => {
      if (touches.length !== 2) return;
      const [one, other] = [...touches].map((touch) => this.point(touch));
      const apart = Math.hypot(one.x - other.x, one.y - other.y);
      from ||= apart;
      if (Math.max(apart / from, from / apart) < PINCH_STEP) return;
      this.move((camera) => camera.step(apart > from, { x: (one.x + other.x) / 2, y: (one.y + other.y) / 2 }));
      from = apart;
    }, { passive: true });
    stage.addEventListener("touchend", () => (from = 0));
  }

  #followMap() {
    const go = ({ clientX, clientY }) => this.move((camera) => {
      const { left, top, width } = map.getBoundingClientRect();
      const matrix = new DOMMatrix().scale(width / map.width).multiply(miniature(camera.page, camera.turn, MAP_SIDE).matrix);
      const { x, y } = matrix.inverse().transformPoint({ x: clientX - left, y: clientY - top });
      camera.centre = { x, y };
    });
    map.onpointerdown = (down) => {
      go(down);
      drag(down, go);
    };
  }
}
