// The keyboard. Most keys press a button, so both do the same.

import { $ } from "./dom.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const BUTTONS = { "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", 0: "fit", 1: "zoom", o: "show-outlines", t: "turn", "?": "help" };
const PAN_PIXELS = 96;

export function followKeys({ viewer, outlines, turnPage, nudge, choose }) {
  const useTool = (name) => () => {
    outlines.tool = name;
    $("canvas").focus();
  };
  const plain = {
    pageup: () => turnPage(-1),
    pagedown: () => turnPage(1),
    b: () => viewer.flip(),
    k: useTool("keep"),
    r: useTool("auto"),
    delete: () => outlines.chosen !== null && $("delete").click(),
    backspace: () => plain.delete(),
    escape: () => {
      if (!outlines.tool && !outlines.draft) choose(null);
      Object.assign(outlines, { tool: "", draft: null });
    },
  };

  function action({ key, target, ctrlKey, metaKey, altKey, shiftKey }) {
    const name = key.toLowerCase(), press = (id) => id && (() => $(id).click());
    const typing = target.matches("input[type=number], select");
    if (ctrlKey || metaKey) return press({ o: "open", s: "save", y: "redo", z: shiftKey ? "redo" : "undo" }[name]);
    if (typing || altKey) return null;
    if (key === "Enter" && target === $("canvas") && outlines.tool && viewer.found) return () => outlines.drawInTheMiddle();
    if (!ARROWS[key]) return plain[name] ?? press(BUTTONS[name]);
    const [x, y] = ARROWS[key];
    if (target.matches("input")) return null;
    if (target.matches(".page")) return () => turnPage(x + y);
    if (shiftKey && outlines.chosen !== null) return () => nudge(x, y);
    return () => viewer.move((camera) => camera.pan(x * PAN_PIXELS * devicePixelRatio, y * PAN_PIXELS * devicePixelRatio));
  }

  addEventListener("keydown", (event) => {
    const chosen = !event.defaultPrevented && !document.querySelector("dialog[open]") && action(event);
    if (!chosen) return;
    event.preventDefault();
    chosen();
  });
}
