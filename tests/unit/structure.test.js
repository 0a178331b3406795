// The code has the shape that docs/architecture.md describes.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join, posix } from "node:path";
import { test } from "node:test";

const root = join(import.meta.dirname, "../..");
const read = (path) => readFileSync(join(root, path), "utf8");
const filesIn = (folder) =>
  readdirSync(join(root, folder), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => posix.relative(root, join(entry.parentPath, entry.name)));

const isTest = (file) => /\/(tests?|testing|fuzzing)(\/|\.rs)/.test(file);
const rustFiles = filesIn("server").filter((file) => file.endsWith(".rs") && !isTest(file));
const moduleOf = (file) => ["crate", ...file.replace(/^server\/|(\/mod|lib)?\.rs$/g, "").split("/")].filter(Boolean);
const fileOfModule = new Map(rustFiles.map((file) => [moduleOf(file).join("::"), file]));
const codeOf = (file) =>
  read(file)
    .split(/^#\[cfg\(test\)\]\nmod tests \{/m)[0]
    .replace(/\/\/.*/g, "");

/** `a::{b, c::d}` gives `a::b` and `a::c::d`. */
function flatten(tree) {
  const innermost = /([\w:]*)\{([^{}]*)\}/;
  const distribute = (_, prefix, items) =>
    items
      .split(",")
      .filter(Boolean)
      .map((item) => prefix + item);
  while (innermost.test(tree)) tree = tree.replace(innermost, distribute);
  return tree.split(",").filter(Boolean);
}

/** The paths in a file's `use` statements that match `statement`, from the crate's root. */
function pathsIn(file, statement) {
  const trees = [...codeOf(file).matchAll(statement)].map(([, tree]) => tree.replace(/ as \w+|\s/g, ""));
  return trees.flatMap(flatten).map((path) => {
    const [own, parts] = [moduleOf(file), path.split("::")];
    const ups = parts.filter((part) => part === "super").length;
    return parts[0] === "crate" ? parts : [...own.slice(0, own.length - ups), ...parts.slice(ups)];
  });
}

/** The file that defines what a path names, through any `pub use` of a folder. */
function definerOf(path) {
  const length = path.findLastIndex((_, last) => fileOfModule.has(path.slice(0, last + 1).join("::"))) + 1;
  const file = fileOfModule.get(path.slice(0, length).join("::"));
  const exported = file.endsWith("/mod.rs") ? pathsIn(file, /^pub(?:\(\w+\))? use ([^;]+);/gm) : [];
  const origin = exported.find((other) => other.at(-1) === path[length]);
  return origin ? definerOf(origin) : file;
}

const rustImports = new Map(
  rustFiles.map((file) => {
    const paths = [...pathsIn(file, /\buse ([^;]+);/g), ...pathsIn(file, /(?<!use |\(in )\b(crate(?:::\w+)+)/g)];
    return [file, [...new Set(paths.map(definerOf))].filter((other) => other !== file)];
  }),
);

const scriptImports = new Map(
  filesIn("static")
    .filter((file) => file.endsWith(".js"))
    .map((file) => [
      file,
      [...read(file).matchAll(/^(?:import .*|\} )from "(\.[^"]+)";/gm)].map(([, path]) => posix.join(file, "..", path)),
    ]),
);

function circlesIn(imports) {
  const [circles, done] = [[], new Set()];
  const visit = (file, path) => {
    if (path.includes(file)) return circles.push([...path.slice(path.indexOf(file)), file].join(" → "));
    if (done.has(file)) return;
    for (const other of imports.get(file) ?? []) visit(other, [...path, file]);
    done.add(file);
  };
  for (const file of imports.keys()) visit(file, []);
  return circles;
}

test("each part of the server uses only the rows above it in the table of folders", () => {
  const table = read("docs/architecture.md").split("## Folders")[1].split("\n## ")[0];
  const rows = [...table.matchAll(/^\| (`[^|]+) \|/gm)].map(([, cell]) => cell.match(/\w+(?=(\.rs)?`(,|$))/g));
  const rowOf = (file) => rows.findIndex((parts) => parts.includes(moduleOf(file)[1]));
  const parts = rustFiles.filter((file) => !/^server\/(lib|main|build)\.rs$/.test(file));
  assert.deepEqual(
    parts.filter((file) => rowOf(file) < 0),
    [],
  );
  const upward = parts.flatMap((file) =>
    rustImports
      .get(file)
      .filter((other) => rowOf(other) > rowOf(file))
      .map((other) => `${file} → ${other}`),
  );
  assert.deepEqual(upward, []);
});

test("no files import each other in a circle, apart from a folder's mod.rs and its files", () => {
  assert.ok(rustImports.get("server/web/router.rs").includes("server/web/app.rs"));
  assert.deepEqual(
    circlesIn(
      new Map([
        ["a", ["b"]],
        ["b", ["a"]],
      ]),
    ),
    ["a → b → a"],
  );
  assert.deepEqual(circlesIn(new Map([...rustImports].filter(([file]) => !file.endsWith("/mod.rs")))), []);
  assert.deepEqual(circlesIn(scriptImports), []);
});

test("only the store, and the readers of GPU databases, have SQL", () => {
  assert.deepEqual(
    rustFiles.filter((file) => /\bsqlx\b/.test(codeOf(file)) && !/^server\/(store|import\/gpu)\//.test(file)),
    [],
  );
});

test("a folder has at most 16 files, unless it has one for each format, report or command", () => {
  const folders = ["server", "static", "templates", "tests", "benches", "docs"].flatMap(filesIn).map(posix.dirname);
  const isCrowded = (folder) => folders.filter((other) => other === folder).length > 16;
  assert.deepEqual(
    [...new Set(folders)].filter(isCrowded).filter((folder) => !/\/(formats|reports|commands)$/.test(folder)),
    [],
  );
});
