// The types of the API's replies, at the normal detail level. They derive from `target/api.d.ts`, which `npm run types`
// generates from the OpenAPI description. So when a reply changes, the code that reads it fails the type check.

/**
 * @import {components, paths} from "../../target/api.js"
 * @typedef {components["schemas"]} Api
 */

/**
 * Makes some fields required. The description marks every field above the detail level `basic` as optional, but the
 * page knows which level it asks for.
 * @template T
 * @template {keyof T} Field
 * @typedef {T & Required<Pick<T, Field>>} WithRequired
 */

/**
 * Removes null from every field. The description says that optional fields may be null, but the server omits them.
 * @template T
 * @typedef {{[Field in keyof T]: Exclude<T[Field], null>}} NeverNull
 */

/**
 * A reply's fields, without those that it shares with `Summary` and without the `Replaced` ones.
 * @template T
 * @template {keyof T} [Replaced=never]
 * @typedef {NeverNull<Omit<T, keyof Api["Summary"] | Replaced>>} OwnFields
 */

/**
 * @typedef {Api["MetricName"]} Metric
 * @typedef {WithRequired<Api["Profile"], "metrics" | "default_metric" | "tags" | "warnings" | "devices" | "pinned">} Profile
 * @typedef {NeverNull<Api["ListedPreset"]>} Preset
 * @typedef {Api["Effect"]} Effect
 * @typedef {Api["Link"]} Link
 * @typedef {Api["Original"]} Original
 * @typedef {WithRequired<Api["Frame"], "key" | "kind"> & Pick<NeverNull<Api["Row"]>, "part">} Frame
 * @typedef {NeverNull<Pick<Api["Row"], "self" | "total" | "base_self" | "base_total">>} Weights
 * @typedef {Frame & Weights & Pick<Api["Row"], "calls"> & Rates} FunctionRow
 * @typedef {WithRequired<NeverNull<Api["Summary"]>, "warnings"> & NeverNull<Pick<Api["Flamegraph"], "frame" | "search">>} Summary
 * @typedef {NeverNull<Api["FrameWeights"]>} WeightColumns
 * @typedef {Summary & OwnFields<Api["Flamegraph"], "frames" | "frame_weights" | "nodes"> &
 *   {frames: Frame[], frame_weights?: WeightColumns, nodes: NeverNull<Api["Nodes"]>}} Graph
 * @typedef {Summary & OwnFields<Api["Matches"]>} Matches
 * @typedef {Frame & Weights & Pick<Api["TreeRow"], "has_children">} TreeRow
 * @typedef {{count: number, rows: TreeRow[]}} TreeLevel
 * @typedef {Omit<Summary, "frame"> & OwnFields<Api["CallTree"], "levels"> & {levels: TreeLevel[]}} CallTree
 * @typedef {Required<Api["Launches"]>} LaunchConfiguration
 * @typedef {NeverNull<Omit<WithRequired<Api["KernelRow"], "key">, Statistic | "launches">> & Required<Pick<Api["KernelRow"], Statistic>> &
 *   {launches?: LaunchConfiguration[]}} Kernel
 * @typedef {"mean" | "min" | "max" | "p50" | "p95"} Statistic
 * @typedef {Api["Category"]} Category
 * @typedef {WithRequired<Api["OperatorRow"], "key" | "types" | "is_operator">} Operator
 * @typedef {Table<Operator> & Pick<Api["Operators"], "device" | "compares_better_than_kernels">} Operators
 * @typedef {NeverNull<Api["Rates"]>} Rates
 * @typedef {Api["Split"]} Split
 * @typedef {Required<Omit<Api["Device"], "source" | "host">> & Pick<Api["Device"], "source" | "host">} Device
 * @typedef {WithRequired<Api["Step"], "split" | "categories" | "device_count" | "phase" | "tokens">} Step
 * @typedef {Required<Omit<Api["RunFigures"], "devices" | "steps" | "phases">> & {devices: Device[], steps: Step[], phases: Required<Api["PhaseRow"]>[]}} Run
 * @typedef {Api["Finding"]} Finding
 * @typedef {Api["Outlier"]} Outlier
 * @typedef {Required<Api["Gap"]>} Gap
 * @typedef {Required<Omit<Api["Collective"], "runs">>} Collective
 * @typedef {Summary & Run & {base?: Run, outliers: Outlier[], median_rank: string | null, findings: Finding[], operators: Operator[], gaps: Gap[], collectives: Collective[]}} Overview
 * @typedef {Api["Label"]} Label
 * @typedef {Api["SymbolFile"]} SymbolFile
 * @typedef {Api["Token"]} Token
 * @typedef {NeverNull<Omit<Api["SourceLine"], "line">> & {line: number | null}} SourceLine
 * @typedef {Api["Instruction"]} Instruction
 * @typedef {Summary & OwnFields<Api["Source"], "lines"> & {lines: SourceLine[]}} Source
 * @typedef {Api["CounterLine"]} Counter
 * @typedef {Api["Track"] & {counter?: Counter}} Track
 * @typedef {Summary & OwnFields<Api["Timeline"], "frames" | "tracks"> & {frames: Frame[], tracks: Track[]}} Timeline
 * @typedef {Api["BlockEvents"]} BlockEvents
 * @typedef {Pick<Api["Point"], "time" | "profile" | "total"> & Partial<NeverNull<Omit<Api["Point"], "profile">>>} Point
 * @typedef {WithRequired<Api["FunctionHistory"], "key">} FunctionHistory
 * @typedef {WithRequired<Api["Change"], "key">} Change
 * @typedef {Required<Omit<Api["History"], "points" | "changes" | "functions">> &
 *   {points: Point[], changes: Change[], functions: FunctionHistory[]}} History
 * @typedef {Api["HistoryChoices"]} HistoryChoices
 * @typedef {Api["Connection"]} Connection a launch on the host, together with the device work that it started
 * @typedef {Omit<Api["Connections"], "frames"> & {frames: Frame[]}} Connections
 */

/**
 * @template T
 * @typedef {Summary & OwnFields<Api["Table"], "rows"> & Partial<Pick<Api["Kernels"], "clipped_count">> & {rows: T[]}} Table
 */

/**
 * The reply of each report. One that is not listed here has the type that the API's description gives it.
 * @typedef {{flamegraph: Graph, tree: CallTree, top: Table<FunctionRow>, kernels: Table<Kernel>, source: Source,
 *   operators: Operators, sandwich: {callers: Graph, callees: Graph}, utilization: Overview, timeline: Timeline, launches: Connections,
 *   matches: Matches, labels: Summary & {labels: Label[]}, [route: `frames/${string}`]: FunctionRow}} RefinedReports
 * @typedef {{[Path in keyof paths as Path extends `/api/v1/profiles/{id}/${infer Route}` ? Route : never]: Json<Path>}} DescribedReports
 * @typedef {RefinedReports & Omit<DescribedReports, keyof RefinedReports>} Reports
 */

/**
 * @template {keyof paths} Path
 * @typedef {paths[Path] extends {get: {responses: {200: {content: {"application/json": infer Reply}}}}} ? Reply : never} Json
 */

/**
 * A path that `apiPath` has made. `reply` is only in the type.
 * @template Reply
 * @typedef {string & {reply: Reply}} ReportPath
 */

/**
 * What a GET of a path below /api/v1 gives.
 * @template {string} Path
 * @typedef {Path extends {reply: infer Reply} ? Reply
 *   : Path extends "/presets" ? {presets: Preset[]}
 *   : Path extends `/history?${string}` ? History
 *   : Path extends `/profiles?${string}` ? {profiles: Profile[]}
 *   : Path extends `/profiles/${string}/links` ? Reports["links"]
 *   : Path extends `/profiles/${string}?detail=verbose` ? Required<Profile>
 *   : Path extends `/profiles/${string}` ? Profile
 *   : Path extends `/uploads/${string}` ? Api["ImportProgress"]
 *   : `/api/v1${Path}` extends keyof paths ? Json<`/api/v1${Path}`> : unknown} ReplyTo
 */

export {};
