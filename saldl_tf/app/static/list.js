// The files and their pages. Only the pages that are scrolled into view are looked at.

import { miniature } from "./camera.js";
import { $, element } from "./dom.js";
import { pathOf } from "./outlines.js";
import { call, picture } from "./server.js";

const list = $("list");
const THUMBNAIL_SIDE = 150;

export class List {
  files = [];
  /** By picture id: the `button`, its `file` and `label`, and what is known of it. */
  pages = new Map();
  #sections = new Map();
  #visible = new Set();
  #current = null;
  #looking = false;
  #paused = false;
  #observer = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) this.#visible[isIntersecting ? "add" : "delete"](Number(target.value));
    this.#lookAtNext();
  }, { root: list });

  constructor({ show, close }) {
    Object.assign(this, { show, close });
  }

  get ids() {
    return this.files.flatMap((file) => file.pictures.map(({ id }) => id));
  }

  set(files) {
    this.files = files;
    const sections = new Set(files.map((file) => this.#sections.get(file.id) ?? this.#section(file)));
    for (const section of [...list.children]) if (!sections.has(section)) section.remove();
    let next = list.firstChild;
    for (const section of sections) {
      if (section === next) next = next.nextSibling;
      else list.insertBefore(section, next);
    }
  }

  /** Tab stops only at the current page and its file, however long the list is. */
  mark(id) {
    const focused = this.#current === document.activeElement;
    for (const [button, current] of [[this.#current, false], [this.pages.get(id).button, true]]) {
      if (!button) continue;
      button.ariaCurrent = current;
      button.tabIndex = button.closest(".file").querySelector(".close").tabIndex = current ? 0 : -1;
      this.#current = button;
    }
    this.#current.scrollIntoView({ block: "nearest", inline: "nearest" });
    if (focused) this.#current.focus();
  }

  /** The page in view has the processor to itself while it is busy. */
  pause(paused) {
    this.#paused = paused;
    this.#lookAtNext();
  }

  /** After a change that may have touched any page, each is asked about again when it is in sight. */
  doubt() {
    for (const page of this.pages.values()) page.known = false;
  }

  /** Shows what was found. Resolves to the overview, which is fetched once. */
  async describe(found) {
    const page = this.pages.get(found.id);
    Object.assign(page, { found, known: true });
    page.button.classList.remove("failed");
    page.button.querySelector(".found").textContent = found.summary + (found.edited ? " · edited" : "");
    const overview = await picture(`pictures/${found.id}/overview`);
    if (page.found === found) page.button.querySelector(".picture").replaceChildren(thumbnail(found, overview));
    return overview;
  }

  fail(id) {
    const page = this.pages.get(id);
    page.known = true;
    page.button.classList.add("failed");
    page.button.querySelector(".found").textContent = "cannot be shown";
  }

  #section(file) {
    const name = element("h2", { title: file.name }, file.name);
    const close = element("button", { className: "close", title: "Take off the list", onclick: () => this.close(file) }, "×");
    Object.assign(close, { ariaLabel: `Close ${file.name}`, tabIndex: file.error ? 0 : -1 });
    const body = file.error
      ? element("p", { className: "warning" }, `Not opened: ${file.error}.`)
      : element("div", { className: "pages" }, ...file.pictures.map((each) => this.#page(file, each)));
    const section = element("section", { className: "file" }, element("div", {}, name, close), body);
    this.#sections.set(file.id, section);
    return section;
  }

  #page(file, { id, label }) {
    const parts = [["picture", ""], ["label", label], ["found", "waiting…"]];
    const button = element(
      "button",
      { className: "page", value: id, tabIndex: -1, title: file.name, onclick: () => this.show(id) },
      ...parts.map(([className, text]) => element("span", { className, textContent: text })),
    );
    this.pages.set(id, { button, file, label });
    this.#observer.observe(button);
    return button;
  }

  async #lookAtNext() {
    if (this.#looking || this.#paused) return;
    const id = Math.min(...[...this.#visible].filter((each) => !this.pages.get(each).known));
    if (!this.pages.has(id)) return;
    this.#looking = true;
    try {
      const found = await call("GET", `pictures/${id}`);
      if (!this.pages.get(id).known) (await this.describe(found)).close();
    } catch {
      this.fail(id);
    }
    this.#looking = false;
    this.#lookAtNext();
  }
}

function thumbnail(found, overview) {
  const side = Math.round(THUMBNAIL_SIDE * devicePixelRatio);
  const { size, matrix } = miniature(found, new DOMMatrix([...found.turn, 0, 0]), side);
  const canvas = element("canvas", size), context = canvas.getContext("2d");
  context.imageSmoothingQuality = "high";
  context.setTransform(matrix);
  context.drawImage(overview, 0, 0, found.width, found.height);
  context.lineWidth = Math.max(found.width, found.height) / 60;
  for (const region of found.regions) {
    context.strokeStyle = getComputedStyle(list).getPropertyValue(region.kind === "keep" ? "--keep" : "--restore");
    context.stroke(new Path2D(pathOf(region)));
  }
  return canvas;
}
