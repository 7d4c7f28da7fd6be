// Building and patching the page. Strings only ever become text nodes, never markup.

const html = (tag, ...rest) => filled(document.createElement(tag), ...rest);
const svg = (tag, ...rest) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), ...rest);
const byId = (id) => document.getElementById(id);
const present = (value) => value !== null && value !== undefined && value !== false;

function filled(node, attributes = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (present(value)) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter(present));
  return node;
}

/** Change only what differs, so that focus, selection and scroll positions survive an update. */
function patch(parent, ...children) {
  patchChildren(parent, html("div", {}, children));
}

function patchChildren(parent, wanted) {
  const [old, fresh] = [[...parent.childNodes], [...wanted.childNodes]];
  fresh.forEach((node, at) => (old[at] ? patchNode(old[at], node) : parent.append(node)));
  old.slice(fresh.length).forEach((node) => node.remove());
}

function patchNode(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old instanceof Text) return old.replaceWith(fresh);
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  patchChildren(old, fresh);
}

const card = (name, title, ...content) =>
  html("section", { class: `card ${name}`, "aria-label": title }, html("h2", {}, title), content);
const hint = (...text) => html("p", { class: "hint" }, text);
const empty = (...text) => html("p", { class: "empty" }, text);
const scroller = (name, content) =>
  html("div", { class: "scroller", tabindex: 0, role: "group", "aria-label": name }, content);

const formatter = (options) => {
  const format = new Intl.NumberFormat("en-US", options);
  return (value) => (present(value) ? format.format(value) : "–");
};
const decimals = (digits) => ({ minimumFractionDigits: digits, maximumFractionDigits: digits });
const count = formatter(decimals(0));
const ratio = formatter(decimals(3));
const percent = formatter({ style: "percent", ...decimals(1) });
const finePercent = formatter({ style: "percent", ...decimals(2) });
const roundPercent = formatter({ style: "percent", maximumFractionDigits: 2 });
const compact = formatter({ notation: "compact", maximumSignificantDigits: 5 });
const significant = formatter({ maximumSignificantDigits: 4 });
const scientific = formatter({ notation: "scientific", maximumSignificantDigits: 4 });
const isExtreme = (value) => value && (Math.abs(value) >= 1e9 || Math.abs(value) < 1e-4);
const quantity = (value) => (isExtreme(value) ? scientific : significant)(value);
const shortQuantity = (value) => (isExtreme(value) ? scientific : compact)(value);
const several = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
