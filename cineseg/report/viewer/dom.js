// Finding and making elements. Text is only ever set as text.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** `actions` has a function for each key in lower case, such as "d", "shift+d" or "ctrl+z". */
export function onKeys(actions) {
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("input:not([type=range], [type=checkbox]), textarea");
    const isPressingControl = [" ", "Enter"].includes(event.key) && event.target !== document.body;
    if (isTyping || isPressingControl || event.altKey || document.querySelector("dialog[open]")) return;
    const key = event.key.toLowerCase();
    const shift = event.shiftKey && /^[a-z]$/.test(key) ? "shift+" : "";
    const action = actions[(event.ctrlKey || event.metaKey ? "ctrl+" : "") + shift + key];
    if (!action) return;
    event.preventDefault();
    action(event);
  });
}
