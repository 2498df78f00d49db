// A picture's pixel covers a whole number of the screen's, at any zoom of the browser.
function fitPixels() {
  const ratio = window.devicePixelRatio;
  document.body.style.setProperty("--pixel", `${Math.max(1, Math.round(ratio)) / ratio}px`);
}
fitPixels();
window.addEventListener("resize", fitPixels);
document.addEventListener("input", ({ target }) => target.parentNode.style.setProperty("--split", `${target.value}%`));
