// The side panel: the regions of the page, the fields of the selected one, and the smoothing.

import { $, capital, element, tell } from "./dom.js";
import { choices } from "./server.js";

const sides = [...$("box").querySelectorAll("input")];

export class Panel {
  #found = null;
  #chosen = null;
  #sliding = false;

  constructor({ correct, choose, smooth }) {
    this.choose = choose;
    const change = (what, fields) => correct({ do: what, region: this.#chosen, ...fields });
    const kinds = { ...choices.kinds, auto: "measure it again" };
    $("kind").append(...Object.entries(kinds).map(([value, name]) => new Option(capital(name), value)));
    $("kind").onchange = () => change("kind", { kind: $("kind").value });
    $("lpi").onchange = ({ target }) => {
      if (!target.reportValidity()) return;
      if (this.#found.dpi || !target.value) return change("ruling", { lpi: target.valueAsNumber || null });
      tell("This file does not say its resolution. Give the page’s dpi, and the ruling will follow.", { bad: false });
      $("dpi").focus();
    };
    $("dpi").onchange = ({ target }) => {
      if (!target.value) return this.show(this.#found, this.#chosen);
      if (!target.reportValidity()) return;
      const [lpi, gesture] = [!this.#found.dpi && $("lpi").valueAsNumber, crypto.randomUUID()];
      correct({ do: "resolution", dpi: target.valueAsNumber }, gesture);
      if (lpi) correct({ do: "ruling", region: this.#chosen, lpi }, gesture);
    };
    sides.forEach((input, index) => (input.onchange = () => {
      if (!input.reportValidity()) return;
      const [region, value] = [this.#chosen, input.valueAsNumber];
      correct(({ regions }) => {
        const [left, top, width, height] = fieldsOf(regions[region]).with(index, value);
        return { do: "move", region, box: [left, top, left + width, top + height] };
      });
    }));
    $("delete").onclick = () => change("delete");
    $("reset").onclick = () => correct(null);
    $("everything").onclick = () => correct(({ width, height }) => ({ do: "draw", kind: "auto", box: [0, 0, width, height] }));

    let gesture = null;
    $("smooth").oninput = async ({ target }) => {
      const sliding = (this.#sliding = {});
      $("smooth-value").value = target.valueAsNumber.toFixed(2);
      await smooth({ smooth: target.valueAsNumber, gesture: (gesture ??= crypto.randomUUID()) });
      if (this.#sliding === sliding) this.#sliding = false;
    };
    $("smooth").onchange = () => (gesture = null);
    $("smooth-all").onclick = async () => {
      await smooth({ smooth: this.#found.smooth, everywhere: true });
      tell(`Every open file has a smoothing of ${$("smooth-value").value} now.`, { bad: false });
    };
  }

  name(file, label) {
    $("name").textContent = file.name;
    this.label = label;
    this.show(null, null);
  }

  show(found, chosen) {
    const same = found?.id === this.#found?.id && chosen === this.#chosen;
    const earlier = same ? this.#found : null;
    [this.#found, this.#chosen] = [found, chosen];
    const facts = found ? [`${found.width} × ${found.height}`, found.dpi && `${Math.round(found.dpi)}\u00a0dpi`] : [];
    $("facts").textContent = [this.label, ...facts].filter(Boolean).join(" · ");
    $("damage").hidden = !found?.damage;
    $("corrections").hidden = !found;
    if (!found) return;
    $("damage").textContent = `This page is damaged: ${found.damage}`;
    $("count").textContent = found.regions.length > 1 ? `${found.regions.length} regions` : "Regions";
    const left = found.regions.flatMap(({ stubborn }, index) => (stubborn ? index + 1 : []));
    $("stubborn").hidden = !left.length;
    $("stubborn").textContent = `Some of the screen is left in ${left.length > 1 ? "regions" : "region"} ${left.join(", ")}. Try another ruling or kind.`;
    $("reset").hidden = !found.edited;
    $("no-regions").hidden = $("everything").hidden = found.restores;
    this.#listRegions(found.regions, chosen);
    this.#fill(found, found.regions[chosen], earlier);
    if (!this.#sliding) $("smooth").value = $("smooth-value").value = found.smooth.toFixed(2);
  }

  #listRegions(regions, chosen) {
    const focused = [...$("regions").querySelectorAll("button")].indexOf(document.activeElement);
    const buttons = regions.map(({ kind, name }, index) => element(
      "button",
      { className: kind, ariaPressed: index === chosen, onclick: () => this.choose(index === chosen ? null : index, true) },
      element("b", {}, index + 1),
      element("span", { className: "what" }, name),
    ));
    $("regions").replaceChildren(...buttons.map((button) => element("li", {}, button)));
    buttons[focused]?.focus();
    const top = buttons[chosen]?.offsetTop - $("regions").offsetTop;
    if (Math.abs(2 * (top - $("regions").scrollTop + 16) - $("regions").clientHeight) > $("regions").clientHeight - 32) {
      $("regions").scrollTop = top;
    }
  }

  #fill(found, region, earlier) {
    if (!region && $("region").contains(document.activeElement)) $("canvas").focus();
    $("region").hidden = !region;
    if (!region) return;
    const values = ({ dpi, regions }) => {
      const own = regions[this.#chosen];
      return own && [own.lpi ?? "", dpi ? Number(dpi.toFixed(1)) : "", ...fieldsOf(own)];
    };
    const [now, before] = [values(found), earlier !== found && earlier && values(earlier)];
    // An answer about one field must not wipe what is being typed into the next.
    [$("lpi"), $("dpi"), ...sides].forEach((input, index) => {
      if (input !== document.activeElement || before?.[index] !== now[index]) input.value = now[index];
    });
    $("kind").value = region.kind;
    $("ruling").hidden = region.kind !== "print";
    $("lpi").placeholder = region.measuredLpi ? `${Math.round(region.measuredLpi)} found` : "as found";
    $("details").textContent = region.details;
  }
}

const fieldsOf = ({ box: [left, top, right, bottom] }) => [left, top, right - left, bottom - top].map(Math.round);
