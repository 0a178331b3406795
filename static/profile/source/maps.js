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
 * Source must not become part of a profile's original file, so it is taken out of the map.
 * @param {File} file
 */
async function takeApart(file) {
  /** @type {import("../../common/files.js").LocalFile[]} */
  const sources = [];
  /** @this {{sources?: string[]}} */
  function withoutTexts(/** @type {string} */ key, /** @type {unknown} */ value) {
    if (key !== "sourcesContent" || !Array.isArray(value)) return value;
    value.forEach((text, index) => {
      const path = (this.sources?.[index] ?? "").replaceAll(/(?<![^/])\.\.?\//g, "");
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
  const parts = await Promise.all(files.map(takeApart));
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
