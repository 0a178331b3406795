// Small synthetic files whose views are huge, because each holds a product of two sizes.

import { gzipSync } from "node:zlib";

const range = (count) => Array.from({ length: count }, (_, index) => index);

const varint = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...varint(value >>> 7)]);

/** A protobuf field: a number, a text, or the fields of a message. */
function field(tag, value) {
  if (typeof value === "number") return Buffer.from([tag << 3, ...varint(value)]);
  const bytes = typeof value === "string" ? Buffer.from(value) : Buffer.concat(value);
  return Buffer.concat([Buffer.from([(tag << 3) | 2, ...varint(bytes.length)]), bytes]);
}

/** Frames are `{name, file, line}`. A sample has `stack`, as indexes of frames from the root on, and `labels`. */
function pprof(frames, samples, metrics = ["samples"]) {
  const strings = new Map([["", 0]]);
  const text = (string = "") => strings.get(string) ?? strings.set(string, strings.size).get(string);
  const types = metrics.map((name) => field(1, [field(1, text(name)), field(2, text("count"))]));
  const functions = frames.flatMap(({ name, file, line = 0 }, index) => [
    field(5, [field(1, index + 1), field(2, text(name)), field(4, text(file))]),
    field(4, [field(1, index + 1), field(4, [field(1, index + 1), field(2, line)])]),
  ]);
  const encoded = samples.map(({ stack, labels = [] }) =>
    field(2, [
      field(1, [Buffer.from(stack.toReversed().flatMap((frame) => varint(frame + 1)))]),
      field(2, [Buffer.alloc(metrics.length, 1)]),
      ...labels.map(([key, value]) => field(3, [field(1, text(key)), field(2, text(value))])),
    ]),
  );
  return gzipSync(
    Buffer.concat([...types, ...encoded, ...functions, ...[...strings.keys()].map((string) => field(6, string))]),
  );
}

/** A V8 profile. `parents` has each node's parent, with 0 for the root, and `sampled` the nodes that get a sample. */
function v8(names, parents, sampled) {
  const nodes = ["(root)", ...names].map((functionName, index) => ({
    id: index + 1,
    callFrame: { functionName, url: "", lineNumber: 0 },
    children: [],
  }));
  parents.forEach((parent, index) => nodes[parent].children.push(index + 2));
  const samples = sampled.map((node) => node + 1);
  return gzipSync(
    JSON.stringify({
      nodes,
      samples,
      timeDeltas: samples.map(() => 1000),
      startTime: 0,
      endTime: 1000 * samples.length,
    }),
  );
}

function threadsOnOneStack(size) {
  const stackFrames = Object.fromEntries(
    range(size).map((at) => [at + 1, { name: `f${at}`, ...(at && { parent: at }) }]),
  );
  const samples = range(size).flatMap((tid) => [0, 1000].map((ts) => ({ pid: 1, tid, ts, sf: size, weight: 1 })));
  return gzipSync(JSON.stringify({ traceEvents: [], stackFrames, samples }));
}

function overlappingEvents(size) {
  const traceEvents = range(size).flatMap((at) => [
    { ph: "X", name: "call", pid: 1, tid: 1, ts: at, dur: size },
    { ph: "b", name: `span${at}`, pid: 1, id: at, ts: at },
    { ph: "e", name: `span${at}`, pid: 1, id: at, ts: at + size },
    { ph: "C", name: `counter${at}`, pid: at, ts: at, args: { value: at } },
  ]);
  return gzipSync(JSON.stringify({ traceEvents }));
}

/** Each thread has one step, and launches on a device of its own a collective with a size of its own. */
function devicesAndSteps(size) {
  const span = (cat, name, tid, ts, dur, args) => ({ ph: "X", cat, name, pid: 1, tid, ts, dur, args });
  const traceEvents = range(size).flatMap((at) => [
    span("user_annotation", `ProfilerStep#${at}`, 0, 10 * at, 10),
    span("cpu_op", "aten::mm", at + 1, 0, 10 * size, { "Input Dims": [[at, 2]] }),
    ...[0, 10 * size].flatMap((ts) => {
      const args = { correlation: 2 * at + (ts ? 1 : 2), device: at, "In msg nelems": at, dtype: "Float" };
      return [span("cuda_runtime", "launch", at + 1, ts, 0, args), span("kernel", `nccl${at}`, 0, ts, 1, args)];
    }),
  ]);
  return gzipSync(JSON.stringify({ schemaVersion: 1, traceEvents }));
}

const MAIN = [{ name: "main" }];
const LONG = "x".repeat(1_000_000);
const labelKeys = (count, value) => [
  { stack: [0], labels: range(count).map((at) => [at ? `k${at}` : "thread", value]) },
];

/** Each makes its file. */
export const SHAPES = {
  "label keys × one long value": () => pprof(MAIN, labelKeys(6000, LONG)),
  "many label keys": () => pprof(MAIN, labelKeys(30_000, "v")),
  "samples × one long label": () =>
    pprof(
      MAIN,
      range(5000).map((at) => ({
        stack: [0],
        labels: [
          ["thread", LONG],
          ["id", String(at)],
        ],
      })),
    ),
  "a sample at each depth": () =>
    v8(
      range(13_000).map((at) => `f${at}`),
      range(13_000),
      range(13_000).map((at) => at + 1),
    ),
  "leaves × a deep recursion": () =>
    v8(
      [...range(70_000).map(() => "again"), ...range(1000).map((at) => `leaf${at}`)],
      [...range(70_000), ...range(1000).map(() => 70_000)],
      range(1000).map((at) => 70_001 + at),
    ),
  "threads × depth": () => threadsOnOneStack(13_000),
  "more threads × depth": () => threadsOnOneStack(16_000),
  "lines × one long name": () =>
    pprof(
      range(300).map((at) => ({ name: LONG, file: "a.c", line: at + 1 })),
      range(300).map((at) => ({ stack: [at] })),
    ),
  "depth × one long name": () => pprof([{ name: LONG }], [{ stack: range(20_000).map(() => 0) }]),
  "functions × one long file": () =>
    pprof(
      range(300).map((at) => ({ name: `f${at}`, file: LONG })),
      range(300).map((at) => ({ stack: [at] })),
    ),
  "calls and markers that all overlap": () => overlappingEvents(10_000),
  "devices × steps × collectives": () => devicesAndSteps(4000),
  "many metrics": () =>
    pprof(
      MAIN,
      [{ stack: [0] }],
      range(5000).map((at) => `m${at}`),
    ),
};

/** Every view route that the API's description lists, with the largest value of each of its own arguments. */
export function routes(description, key) {
  const views = Object.entries(description.paths).filter(([, { get }]) => get?.tags[0] === "Views");
  return views.flatMap(([path, { get }]) => {
    const costliest = ({ name, schema, example }) =>
      example ?? (["depth", "limit"].includes(name) ? (schema.maximum ?? 0) : undefined);
    const own = get.parameters.filter((parameter) => costliest(parameter) !== undefined);
    const query = [`frame=${key}`, ...own.map((parameter) => `${parameter.name}=${costliest(parameter)}`)].join("&");
    const formats = get.parameters.find(({ name }) => name === "format")?.schema.enum ?? [""];
    return formats.map(
      (format) => `${path.split("{id}/")[1].replace("{key}", key)}?${query}${format && `&format=${format}`}`,
    );
  });
}

/** What makes a view costly. `id` is the profile's own. */
export const options = (id) => [
  "invert=true",
  "min_width=0",
  "lines=true",
  "merge_numbered=true",
  "window=0.5:0.50001",
  "group=thread",
  "group=step",
  "metric=gpu_idle",
  "detail=verbose",
  "sort=name",
  "search=a x",
  `base=${id}`,
];
