// Small helpers. Text goes in as text nodes only, so no file's name is ever taken for markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** A failure stays until it is dismissed, or until the next change. */
export function tell(text, { bad = true } = {}) {
  const close = element("button", { className: "link", onclick: () => line.remove() }, "Dismiss");
  const line = element("p", { className: bad ? "bad" : "" }, element("span", {}, text), close);
  $("messages").append(line);
  if (!bad) setTimeout(() => line.remove(), 6000);
}

export const clearMessages = () => $("messages").replaceChildren();

/** Follows the pointer that went down, until it is lifted. `end` is not called if the drag is broken off. */
export function drag(down, move, end = () => {}, always = () => {}) {
  const over = new AbortController();
  const on = (type, handle) =>
    addEventListener(type, (event) => event.pointerId === down.pointerId && handle(event), { signal: over.signal });
  const stop = () => {
    over.abort();
    always();
  };
  on("pointermove", move);
  on("pointercancel", stop);
  on("pointerup", (event) => {
    stop();
    end(event);
  });
}
