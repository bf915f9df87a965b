// Builds elements. Strings only ever become text nodes, so nothing from a station is markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

const drawn = new WeakMap();

// True if `content` differs from what `node` last showed. Leaving it alone keeps selections.
export function changed(node, content) {
  const key = JSON.stringify(content);
  return drawn.get(node) !== key && Boolean(drawn.set(node, key));
}

// A cell is text, or [text, class].
export function setTable(node, heads, rows, whenEmpty) {
  if (!changed(node, [heads, rows, whenEmpty])) return;
  const cell = (tag) => (value) => {
    const [text, className] = Array.isArray(value) ? value : [value];
    return element(tag, className, text ?? "");
  };
  const line = (tag) => (cells) => element("tr", "", ...cells.map(cell(tag)));
  const table = element(
    "table", "", element("thead", "", line("th")(heads)), element("tbody", "", ...rows.map(line("td"))),
  );
  node.replaceChildren(rows.length ? table : element("p", "note", whenEmpty));
}
