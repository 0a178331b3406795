// Builds and finds elements. Text only ever becomes a text node.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]> | string} [properties] or just the class
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[K]}
 */
export function el(tag, properties = {}, ...children) {
  const element = Object.assign(
    document.createElement(tag),
    typeof properties === "string" ? { className: properties } : properties,
  );
  fill(element, ...children);
  return element;
}

/**
 * Replaces the children. If one had the focus, a new one with its `name` gets it.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  const name = parent.contains(document.activeElement) && document.activeElement?.getAttribute("name");
  parent.replaceChildren(...children.flatMap((child) => child || []));
  const heir = name && parent.querySelector(`[name="${CSS.escape(name)}"]`);
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

/**
 * @template {Element} [T=HTMLElement]
 * @param {string} selector
 * @param {new () => T} [type]
 * @param {ParentNode} [scope]
 * @returns {T}
 */
export function find(selector, type, scope = document) {
  const element = scope.querySelector(selector);
  if (!(element instanceof (type ?? HTMLElement))) throw new Error(`the page has no ${selector}`);
  return /** @type {T} */ (element);
}

/**
 * @param {HTMLFormElement} form
 * @param {string} name
 */
export const field = (form, name) => /** @type {HTMLInputElement} */ (form.elements.namedItem(name));

/**
 * @param {string} text
 * @param {(event: MouseEvent) => void} onclick
 * @param {string} [className]
 * @param {string} [label] for a button whose text is a symbol
 */
export function button(text, onclick, className = "small", label) {
  return el(
    "button",
    { type: "button", name: label ?? text, className, onclick, ...(label && { title: label, ariaLabel: label }) },
    text,
  );
}

/**
 * A term and its description, for a `dl`.
 * @param {Child} name
 * @param {Child[]} description
 */
export const term = (name, ...description) => [el("dt", {}, name), el("dd", {}, ...description)];

/** @param {unknown} error */
export function messageOf(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.charAt(0).toUpperCase() + text.slice(1).replace(/\.?$/, ".");
}

let toastTimer = 0;

/**
 * @param {string} text
 * @param {number} [seconds]
 */
export function toast(text, seconds = 2.5) {
  const box = find("#toast");
  box.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.replaceChildren(), seconds * 1000);
}

/**
 * Runs `work`, and shows its failure in the open dialog or else as a toast.
 * @param {() => Promise<unknown>} work
 */
export async function attempt(work) {
  const problem = () => document.querySelector("dialog[open] .problem");
  problem()?.replaceChildren();
  try {
    await work();
  } catch (error) {
    const place = problem();
    if (place) place.textContent = messageOf(error);
    else toast(messageOf(error), 8);
  }
}

/**
 * @param {HTMLFormElement} form
 * @param {() => Promise<unknown>} work closes the form's dialog if it succeeds
 */
export function onSubmit(form, work) {
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt(() => work().then(() => form.closest("dialog")?.close()));
  };
}

/** @param {string} id */
export function openDialog(id) {
  const dialog = find(`#${id}`, HTMLDialogElement);
  dialog.querySelector(".problem")?.replaceChildren();
  dialog.onclick = ({ target }) => {
    if (target instanceof Element && target.matches("[data-close]")) dialog.close();
  };
  dialog.showModal();
  return dialog;
}

/**
 * @param {string} text
 * @returns {Promise<boolean>} whether it is on the clipboard
 */
export async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // A page on plain HTTP has no clipboard object, but may still copy a selection.
    const [area, focused] = [el("textarea", { value: text }), document.activeElement];
    (document.querySelector("dialog[open]") ?? document.body).append(area);
    area.select();
    const isCopied = document.execCommand("copy");
    area.remove();
    if (focused instanceof HTMLElement) focused.focus();
    return isCopied;
  }
}

/** @param {string} text */
export async function copyAndSay(text) {
  toast((await copy(text)) ? "Copied" : "The browser does not allow copying here.");
}

/**
 * @param {() => void} action runs once the calls have paused
 * @param {number} milliseconds
 */
export function debounced(action, milliseconds) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}

/**
 * @param {string} text
 * @param {string} wanted is marked where `text` first holds it, in any case
 */
export function marked(text, wanted) {
  const at = wanted ? text.toLowerCase().indexOf(wanted.toLowerCase()) : -1;
  return at < 0
    ? [text]
    : [text.slice(0, at), el("mark", {}, text.slice(at, at + wanted.length)), text.slice(at + wanted.length)];
}
