// The dialog for saving, and the bar that follows the work until the browser downloads it.

import { $, element, tell } from "./dom.js";
import { call, choices } from "./server.js";

const dialog = $("save-dialog"), form = dialog.querySelector("form");
const POLL_MILLISECONDS = 250;

/** `current` gives the open files and the one in view. `settled` resolves once every edit has been made. */
export function offerSaving(current, settled) {
  const { which, format, lossless } = form.elements;
  for (const [name, lossy] of Object.entries(choices.formats)) {
    format.append(new Option(name.toUpperCase() + (lossy ? " (lossy)" : ""), name));
  }
  format.onchange = () => (lossless.disabled = Boolean(choices.formats[format.value]));
  let file = null;

  $("save").onclick = () => {
    const { files, shown } = current();
    const [one, all] = which;
    file = shown;
    $("save-one").textContent = shown.name;
    $("save-all").textContent = `All ${files.length} files, as one ZIP`;
    all.parentElement.hidden = files.length < 2;
    one.checked ||= files.length < 2;
    dialog.showModal();
  };
  form.onsubmit = async ({ submitter }) => {
    if (!submitter.value) return;
    const wish = {
      file: which.value === "one" ? file.id : null,
      plan: submitter.value === "plan",
      format: format.value || null,
      lossless: lossless.checked && !lossless.disabled,
    };
    await settled();
    follow(call("POST", "saving", wish), true);
  };
  $("job-cancel").onclick = () => {
    $("job-cancel").disabled = true;
    call("DELETE", "saving").catch((error) => tell(error.message));
  };
  $("job-close").onclick = () => ($("job").hidden = true);
  follow(call("GET", "saving"), false);
}

/** After a reload, work that is still running is downloaded when it ends. Work that had ended is only offered. */
async function follow(first, asked) {
  try {
    let job = await first;
    const download = asked || job?.state === "running";
    $("job-cancel").disabled = false;
    while (job?.state === "running") {
      show(job);
      await new Promise((wake) => setTimeout(wake, POLL_MILLISECONDS));
      job = await call("GET", "saving");
    }
    if (download || job?.state === "done") show(job);
    if (download && job.state === "done") $("job-link").click();
  } catch (error) {
    tell(`Not saved: ${error.message}`);
  }
}

function show({ state, share, secondsLeft, name, saved, total, problems }) {
  const running = state === "running";
  const text = {
    running: total > 1 ? `Saving ${total} files: ${name}` : `Saving ${name}`,
    done: `Saved ${name}${total > 1 ? `, with ${saved} of ${total} files` : ""}. Look in your browser’s downloads.`,
    cancelled: "Cancelled. Nothing was saved, and your corrections are still here.",
    failed: "Nothing was saved. Your corrections are still here.",
  }[state];
  if ($("job-text").textContent !== text) $("job-text").textContent = text;
  Object.assign($("job"), { hidden: false, className: state });
  $("job-bar").value = share;
  $("job-left").textContent = secondsLeft === null ? "" : `about ${duration(secondsLeft)} left`;
  for (const id of ["job-bar", "job-left", "job-cancel"]) $(id).hidden = !running;
  $("job-close").hidden = running;
  $("job-link").hidden = state !== "done";
  $("job-problems").replaceChildren(...problems.map((line) => element("li", {}, line)));
}

function duration(seconds) {
  if (seconds < 90) return `${seconds < 15 ? Math.max(1, Math.ceil(seconds)) : 5 * Math.round(seconds / 5)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}
