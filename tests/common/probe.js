// Measures the page in each frame, and leaves the findings in the document as JSON.

const channels = (colour) => colour.match(/[\d.]+/g).map(Number);

// Relative luminance, as WCAG defines it.
function luminance(colour) {
  const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
  const [red, green, blue] = channels(colour).map((value) => linear(value / 255));
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

function background(element) {
  const colour = getComputedStyle(element).backgroundColor;
  return channels(colour)[3] === 0 ? background(element.parentElement) : luminance(colour);
}

const hasText = (element) => [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE);

function contrast(element) {
  const style = getComputedStyle(element);
  const ink = luminance(element.tagName === "text" ? style.fill : style.color);
  const paper = background(element);
  return (Math.max(ink, paper) + 0.05) / (Math.min(ink, paper) + 0.05);
}

function measure({ contentDocument: page }) {
  return {
    active: page.querySelectorAll("script, link, iframe, object, form, [src], [onerror], [onload]").length,
    width: page.documentElement.scrollWidth,
    brightness: background(page.body),
    contrast: Math.min(...[...page.body.querySelectorAll("*")].filter(hasText).map(contrast)),
    dots: page.querySelectorAll("circle").length,
    text: page.body.innerText,
  };
}

window.addEventListener("load", () => {
  const findings = document.createElement("xmp");
  findings.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(measure));
  document.body.replaceChildren(findings);
});
