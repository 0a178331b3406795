// samply writes a profile's symbols to a file of their own. The server takes the two as one tar archive.

const SYMBOLS_ENDING = ".syms.json";
const BLOCK_BYTES = 512;

/**
 * @param {File} file
 * @returns {BlobPart[]} the file's header, its content, and zeros up to the end of a block
 */
function tarEntry(file) {
  const header = new Uint8Array(BLOCK_BYTES);
  const write = (/** @type {number} */ offset, /** @type {string} */ text, length = text.length) =>
    new TextEncoder().encodeInto(text, header.subarray(offset, offset + length));
  write(0, file.name, 100);
  write(124, file.size.toString(8).padStart(11, "0"));
  write(156, "0");
  write(257, "ustar\u000000");
  // The checksum counts its own eight bytes as spaces.
  write(148, " ".repeat(8));
  const checksum = header.reduce((sum, byte) => sum + byte);
  write(148, `${checksum.toString(8).padStart(6, "0")}\0`);
  return [header, file, new Uint8Array((BLOCK_BYTES - (file.size % BLOCK_BYTES)) % BLOCK_BYTES)];
}

/**
 * @param {File[]} files
 * @param {string} name
 */
export const tarOf = (files, name) =>
  Object.assign(new File([...files.flatMap(tarEntry), new Uint8Array(2 * BLOCK_BYTES)], name), { parts: files });

/**
 * Puts each profile that came with its symbol file into an archive with that file. Other files stay as they are.
 * @param {File[]} files
 * @returns {File[]}
 */
export function withSymbolFiles(files) {
  const symbolFiles = files.filter(({ name }) => name.endsWith(SYMBOLS_ENDING));
  const others = files.filter((file) => !symbolFiles.includes(file));
  const unused = new Set(symbolFiles);
  const withItsSymbols = (/** @type {File} */ profile) => {
    const expectedName = profile.name.replace(/\.[^.]*$/, "") + SYMBOLS_ENDING;
    const symbols = symbolFiles.find(({ name }) => name === expectedName || files.length === 2);
    if (!symbols) return profile;
    unused.delete(symbols);
    return tarOf([profile, symbols], profile.name);
  };
  return [...others.map(withItsSymbols), ...unused];
}
