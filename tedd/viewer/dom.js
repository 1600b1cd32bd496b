// Making elements. Strings only ever become text nodes, so no name can turn into markup.

const byId = (id) => document.getElementById(id);

/** An HTML element. `onclick` and its kin take functions; empty children are left out. */
function html(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else if (name === "disabled") element.disabled = value;
    else element.setAttribute(name, value);
  }
  return fill(element, children);
}

function shape(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

/** Replace what an element holds. One by one, since a list can be too long to spread. */
function fill(element, children) {
  element.replaceChildren();
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/** The sign of a kind of mark, such as "error" or "added". The style sheet supplies it. */
function sign(kind) {
  return html("span", { class: `sign ${kind}`, role: "img", "aria-label": kind, title: kind });
}

function download(name, text, type) {
  const url = URL.createObjectURL(new Blob([text], { type }));
  html("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

/** Like `scrollIntoView`, which would also scroll the notebook that holds the page. */
function scrollWithin(container, element) {
  const [outer, inner] = [container.getBoundingClientRect(), element.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > outer.bottom) {
    container.scrollTop += inner.top - outer.top - outer.height / 2;
  }
}
