// Fits a name into a frame's width. Namespaces are dropped first, from the left: `at::native::add` becomes
// `native::add` and then `add`. Only then is the name's end cut off.

const MAX_NAME_LENGTH = 400;
/** One leading qualifier, such as `std::`, `net/`, `java.` or `nn.Module: `. */
const NAMESPACE =
  /^(?:nn\.Module: |\(anonymous namespace\)::|<locals>\.|[\w$-]+(?:<…>)?(?:::|\/|\.(?!(?:isra|part|constprop|cold|lto_priv|llvm|kd)\b)(?=[A-Za-z_$(<*].{2})))(?=[^{])/;
/** @type {Map<string, {text: string, width: number}[]>} each name's spellings, longest first */
const spellings = new Map();

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 */
function measureSpellings(context, name) {
  const texts = [name.length > MAX_NAME_LENGTH ? `${name.slice(0, MAX_NAME_LENGTH)}…` : name];
  for (let text = texts[0]; NAMESPACE.test(text) && texts.length < 12;)
    texts.push((text = text.replace(NAMESPACE, "")));
  if (spellings.size > 50_000) spellings.clear();
  const measured = texts.map((text) => ({ text, width: context.measureText(text).width }));
  spellings.set(name, measured);
  return measured;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 * @param {number} room in pixels
 * @returns {{text: string, width: number}}
 */
export function fitName(context, name, room) {
  const all = spellings.get(name) ?? measureSpellings(context, name);
  const { text, width } = all.find((spelling) => spelling.width <= room) ?? all[all.length - 1];
  if (width <= room) return { text, width };
  const length = Math.floor(((room - 10) / width) * text.length);
  return { text: length < 2 ? "" : `${text.slice(0, length)}…`, width: room };
}
