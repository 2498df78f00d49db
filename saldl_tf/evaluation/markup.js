// A picture's pixel covers a whole number of the screen's, at any zoom of the browser.
function fitPixels() {
  const ratio = window.devicePixelRatio;
  document.body.style.setProperty("--pixel", `${Math.max(1, Math.round(ratio)) / ratio}px`);
}
fitPixels();
window.addEventListener("resize", fitPixels);

function filter() {
  const group = document.querySelector("#filter [aria-pressed=true]").value;
  const words = document.querySelector("#filter input").value.toLowerCase().split(/\s+/);
  for (const section of document.querySelectorAll(".pages")) {
    const cards = [...section.querySelectorAll("article")];
    for (const card of cards) {
      const text = card.textContent.toLowerCase();
      card.hidden = !["", ...card.classList].includes(group) || !words.every((word) => text.includes(word));
    }
    section.hidden = cards.every((card) => card.hidden);
  }
}
document.addEventListener("input", ({ target }) => {
  if (target.type === "range") target.parentNode.style.setProperty("--split", `${target.value}%`);
  else filter();
});
document.addEventListener("click", ({ target }) => {
  if (!target.matches("#filter button")) return;
  for (const button of document.querySelectorAll("#filter button")) button.ariaPressed = button === target;
  filter();
});
