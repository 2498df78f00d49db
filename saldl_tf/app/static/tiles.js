// Fetches and keeps the tiles of one picture. The server reduces them, and the canvas only ever enlarges them.

import { choices, picture } from "./server.js";

const SIDE = choices.tileSide;
const MOST_KEPT = 700;
// A browser opens six connections to a host. One stays free for edits.
const AT_ONCE = { before: 2, after: 3 };

/** The tiles that cover the view, from its middle outwards. */
export function inView(camera) {
  const { width, height } = camera.page;
  const reduction = Math.min(camera.scale, 1);
  const [across, down] = [width, height].map((length) => Math.max(1, Math.round(length * reduction)));
  const [x0, y0, x1, y1] = camera.box.map((side) => side * reduction);
  const tiles = [];
  for (let top = Math.max(0, Math.floor(y0 / SIDE)) * SIDE; top < Math.min(y1, down); top += SIDE) {
    for (let left = Math.max(0, Math.floor(x0 / SIDE)) * SIDE; left < Math.min(x1, across); left += SIDE) {
      tiles.push({ across, down, left, top, width: Math.min(SIDE, across - left), height: Math.min(SIDE, down - top) });
    }
  }
  const distance = ({ left, top }) => Math.hypot(2 * left + SIDE - x0 - x1, 2 * top + SIDE - y0 - y1);
  return tiles.sort((one, other) => distance(one) - distance(other));
}

export class Tiles {
  #kept = new Map();
  #fetching = new Map();
  #failed = false;

  constructor(id, arrived, failed) {
    Object.assign(this, { id, arrived, failed });
  }

  /** The latest that there is, which may be of an earlier revision. */
  get(side, tile) {
    return this.#kept.get(key(side, tile));
  }

  /** Fetches the first of these that are missing, and gives up any others. Returns how many are missing. */
  want(side, tiles, revision = "") {
    const missing = tiles.filter((tile) => this.get(side, tile)?.revision !== revision);
    const paths = new Map(missing.map((tile) => [`${key(side, tile)}&revision=${revision}`, tile]));
    let busy = 0;
    for (const [path, fetching] of this.#fetching) {
      if (paths.has(path)) busy++;
      else if (path.startsWith(side)) {
        fetching.abort();
        this.#fetching.delete(path);
      }
    }
    for (const [path, tile] of paths) {
      if (!this.#failed && !this.#fetching.has(path) && busy++ < AT_ONCE[side]) {
        this.#fetch(path, key(side, tile), revision, Math.max(MOST_KEPT, 4 * tiles.length));
      }
    }
    return missing.length;
  }

  close() {
    for (const side of Object.keys(AT_ONCE)) this.want(side, []);
    for (const { bitmap } of this.#kept.values()) bitmap.close();
  }

  async #fetch(path, name, revision, room) {
    const fetching = new AbortController();
    this.#fetching.set(path, fetching);
    try {
      const bitmap = await picture(`pictures/${this.id}/${path}`, fetching.signal);
      if (fetching.signal.aborted) return;
      this.#forget(name);
      this.#kept.set(name, { bitmap, revision });
      if (this.#kept.size > room) this.#forget(this.#kept.keys().next().value);
    } catch (error) {
      if (fetching.signal.aborted) return;
      this.#failed ||= error.status !== 409;
      await this.failed(error); // For a plan that has changed, this learns the new revision.
    }
    if (!fetching.signal.aborted) this.#fetching.delete(path);
    this.arrived();
  }

  #forget(name) {
    this.#kept.get(name)?.bitmap.close();
    this.#kept.delete(name);
  }
}

const key = (side, tile) => `${side}?${new URLSearchParams(tile)}`;
