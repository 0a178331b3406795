// Source maps that are dropped on a profile of their bundles. They make a new profile, so links to this one stay as they are.

import { callApi, root } from "../../common/api.js";
import { toast } from "../../common/dialog.js";
import { sendFile } from "../../common/send_file.js";
import { tarOf } from "../../common/symbol_files.js";
import { boot } from "../state/boot.js";
import { attachSources, findSources } from "./attach.js";

/** @param {File} file */
export const isSourceMap = ({ name }) => name.endsWith("js.map");

/**
 * The path that the server gives a map's source. The map is taken to lie beside its bundle.
 * @param {string} bundle
 * @param {string} source
 */
function sourcePath(bundle, source) {
  const isWhole = source.startsWith("/") || source.includes("://");
  /** @type {string[]} */
  const parts = isWhole ? [] : bundle.split("/").slice(0, -1);
  for (const part of source.split("/")) {
    if (part === "..") parts.pop();
    else if (part !== ".") parts.push(part);
  }
  return parts.join("/");
}

/**
 * Source must not become part of a profile's original file, so it is taken out of the map.
 * @param {File} file
 * @param {string} bundle its script's path
 */
async function takeApart(file, bundle) {
  /** @type {import("../../common/files.js").LocalFile[]} */
  const sources = [];
  /** @this {{sources?: string[]}} */
  function withoutTexts(/** @type {string} */ key, /** @type {unknown} */ value) {
    if (key !== "sourcesContent" || !Array.isArray(value)) return value;
    value.forEach((text, index) => {
      const path = sourcePath(bundle, this.sources?.[index] ?? "");
      if (text) sources.push({ path, open: async () => new File([text], path, { lastModified: 0 }) });
    });
    return undefined;
  }
  try {
    return { map: new File([JSON.stringify(JSON.parse(await file.text()), withoutTexts)], file.name), sources };
  } catch {
    throw new Error(`${file.name} is damaged or cut short, so it is not used`);
  }
}

/** @param {File[]} files */
export async function openWithMaps(files) {
  const { id, name } = boot.profile;
  const named = await findSources(
    files.map((file) => ({ path: file.name.slice(0, -".map".length), open: async () => file })),
    null,
  );
  if (!named.length) throw new Error(`this profile has no script that ${files[0].name} is the map of`);
  const parts = await Promise.all(named.map(async (match) => takeApart(await match.local.open(), match.named)));
  const original = new File([await (await callApi(`/profiles/${id}/original`)).blob()], "profile");
  const archive = tarOf([...parts.map(({ map }) => map), original], `${name}, with its source map`);
  const mapped = await sendFile("profiles", archive, ({ text }) => toast(text, 60));
  const sources = await findSources(
    parts.flatMap((part) => part.sources),
    null,
    mapped.id,
  );
  if (sources.length) await attachSources(sources, mapped.id);
  location.assign(`${root}/p/${mapped.id}`);
}
