// A dropped folder of profiles, such as the ranks of a job, as one archive.

import { filesBelow } from "../common/files.js";
import { tarOf } from "../common/symbol_files.js";

/** Other files stay on this computer. */
const PROFILE_NAME = /\.(json|gz|zst|sqlite|db|pb|pprof|pftrace|folded|jfr|cpuprofile)$/i;
/** The plain files of a folder with more bytes than this are compressed, so that the archive stays within the limit. */
const MAX_PLAIN_BYTES = 2 ** 30;

/** @param {File} file */
const compressed = (file) => new Response(file.stream().pipeThrough(new CompressionStream("gzip"))).blob();

/** @param {FileSystemDirectoryEntry} folder */
export async function archiveOf(folder) {
  const found = (await filesBelow([folder])).filter(({ path }) => PROFILE_NAME.test(path) && !path.includes("/."));
  if (!found.length) throw new Error(`The folder ${folder.name} has no file whose name ends like a profile’s.`);
  found.sort((a, b) => a.path.localeCompare(b.path, "en", { numeric: true }));
  const files = await Promise.all(found.map(({ open }) => open()));
  const isLarge = files.reduce((sum, { size }) => sum + size, 0) > MAX_PLAIN_BYTES;
  const parts = [];
  for (const [index, file] of files.entries()) {
    const content = isLarge && !/\.(gz|zst)$/i.test(file.name) ? await compressed(file) : file;
    parts.push(new File([content], found[index].path.slice(folder.name.length + 1)));
  }
  return tarOf(parts, folder.name);
}
