// Sends the files that are dropped or chosen, one at a time.

import { $, clearMessages, tell } from "./dom.js";
import { call, choices } from "./server.js";

const isReadable = (name) => choices.suffixes.some((suffix) => name.toLowerCase().endsWith(suffix));
const isPlan = (name) => name.toLowerCase().endsWith(".json");
const inOrder = new Intl.Collator(undefined, { numeric: true }).compare;

/** `listed` is given the server's list after each file. Only the first that opens asks to be shown. */
export function offerOpening(listed, replanned) {
  let queue = Promise.resolve();

  function enqueue(work) {
    clearMessages();
    queue = queue.then(work).catch((error) => tell(error.message)).finally(() => activity(""));
  }

  async function send(files) {
    let shown = false;
    files.sort(([one], [other]) => isPlan(one) - isPlan(other));
    for (const [index, [name, file]] of files.entries()) {
      activity(`Opening ${name}${files.length > 1 ? ` (${index + 1} of ${files.length})` : ""}…`);
      try {
        if (file.size > choices.mostBytes) throw new Error(choices.tooLarge);
        const answer = await call("POST", `${isPlan(name) ? "plan" : "files"}?${new URLSearchParams({ name })}`, file);
        if (isPlan(name)) {
          await replanned();
          tell(`Applied ${name} to ${answer.pages} page${answer.pages > 1 ? "s" : ""}.`, { bad: false });
          continue;
        }
        listed(shown ? { ...answer, show: null } : answer);
        shown ||= answer.show !== null;
        const { error } = answer.files.findLast((each) => each.id === answer.added);
        if (error) throw new Error(error);
      } catch (error) {
        tell(`Not opened: ${name}: ${error.message}`);
      }
    }
  }

  $("accepted").textContent =
    `PDF, comic books, ZIP, TIFF, PNG, JPEG, JPEG 2000 and more, of up to ${choices.mostBytes / 1e9} GB each.`;
  $("open").onclick = $("choose").onclick = () => $("chooser").click();
  $("chooser").onchange = ({ target }) => {
    const files = [...target.files].map((file) => [file.name, file]);
    target.value = "";
    enqueue(() => send(files));
  };
  $("sample").onclick = () => enqueue(async () => {
    activity("Making the sample…");
    listed(await call("POST", "sample"));
  });

  addEventListener("dragover", (event) => {
    event.preventDefault();
    $("dropping").hidden = !event.dataTransfer.types.includes("Files");
  });
  addEventListener("dragleave", (event) => ($("dropping").hidden ||= !event.relatedTarget));
  addEventListener("drop", (event) => {
    event.preventDefault();
    $("dropping").hidden = true;
    const items = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
    const dropped = items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
    enqueue(async () => {
      const found = dropped.map(([entry, file]) => (entry?.isDirectory ? filesUnder(entry) : [[file.name, file]]));
      const files = (await Promise.all(found)).flat();
      if (dropped.length && !files.length) tell("That folder holds no images.");
      await send(files);
    });
  });
}

function activity(text) {
  Object.assign($("activity"), { textContent: text, hidden: !text });
}

/** Each file of a known suffix, with its path. */
async function filesUnder(folder) {
  const reader = folder.createReader(), entries = [], files = [];
  for (let more; (more = await new Promise((...ends) => reader.readEntries(...ends))).length;) entries.push(...more);
  for (const entry of entries.filter(({ name }) => !name.startsWith(".")).sort((a, b) => inOrder(a.name, b.name))) {
    if (entry.isDirectory) files.push(...(await filesUnder(entry)));
    else if (isReadable(entry.name)) files.push([entry.fullPath.slice(1), await new Promise((...ends) => entry.file(...ends))]);
  }
  return files;
}
