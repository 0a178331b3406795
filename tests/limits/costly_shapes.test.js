import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { serveUnderCap } from "./server.js";
import { SHAPES, options, routes } from "./shapes.js";

const binary = process.env.EMBERVIEW_BINARY ?? join(import.meta.dirname, "../../target/debug/emberview");
/** Another seed tries other options. */
let seed = Number(process.env.SEED ?? 7878);
const flip = () => (seed = (seed * 48_271) % 2_147_483_647) % 2 === 0;
// Work that the budget did not see would run on for minutes, or abort the server, whatever the time limit is.
const flags = (process.env.FLAGS ?? "--view-timeout=200ms").split(" ");

for (const [name, make] of Object.entries(SHAPES)) {
  test(`under a memory cap, every route answers or names its limit: ${name}`, { timeout: 300_000 }, async (t) => {
    const server = await serveUnderCap(binary, flags);
    t.after(server.stop);
    const upload = await server.ask("profiles?detail=verbose", { method: "POST", body: make() });
    assert.equal(upload.status, 201, upload.text);
    assert.ok(upload.text.length < 1 << 20, "the stored description is small");
    const { id, labels, metrics } = JSON.parse(upload.text);
    const { key } = JSON.parse((await server.ask(`profiles/${id}/top?limit=1`)).text).rows[0];
    const applies = {
      "group=thread": Boolean(labels.thread),
      "group=step": Boolean(labels.step),
      "metric=gpu_idle": metrics.some(({ name }) => name === "gpu_idle"),
    };
    const usable = options(id).filter((option) => applies[option] ?? true);
    const description = JSON.parse((await server.ask("openapi.json")).text);
    for (const route of [
      ...[...routes(description, key), "source?"].map((route) => `profiles/${id}/${route}`),
      `/p/${id}?`,
    ]) {
      // Two views that have no option in common try each option on each route.
      const first = usable.filter(flip);
      for (const view of [first, usable.filter((option) => !first.includes(option))]) {
        const path = [route, ...view].join("&");
        const { status, text } = await server.ask(path);
        assert.ok(
          status === 200 || (status === 413 && /raise.* --(view|max)-/.test(text)),
          `${path}: ${status} ${text.slice(0, 300)}`,
        );
      }
    }
    assert.equal((await server.ask("/healthz")).text, "ok");
  });
}
