// The shapes of the API's replies, at the normal detail level unless a field is optional.

/**
 * @typedef {{name: string, unit: "nanoseconds" | "bytes" | "count"}} Metric
 * @typedef {{id: string, name: string, url: string, format: string, created_at: string, metrics: Metric[],
 *   default_metric: string, tags: Record<string, string>, warnings: string[], devices: string[], pinned: boolean,
 *   binaries?: string[], metadata?: Record<string, string>}} Profile
 * @typedef {{key: string, name: string, description: string, host_only: boolean, built_in: boolean,
 *   revision?: number, filters: (string | string[])[]}} Preset
 * @typedef {{key: string, frames: number, hidden_share: number, dropped_share: number}} Effect
 * @typedef {{code: string, url: string, profile: string, view: string, created_at: string, expires_at: string | null}} Link
 * @typedef {{symbol: string, demangled: string, path: string | null, line: number | null, address: string | null}} Original
 * @typedef {{name: string, key: string, kind: string, origin?: string, binary?: string | null, file?: string | null,
 *   part?: string, stands_for?: "file" | "binary" | "group"}} Frame
 * @typedef {{self: number, total: number, base_self?: number, base_total?: number}} Weights
 * @typedef {Frame & Weights & {symbols?: Original[], calls?: number}} Row
 * @typedef {{metric: Metric, total: number, matched: number, base_matched?: number, base_is_empty?: boolean,
 *   warnings: string[], frame?: string, search?: {total: number, frames: number[]}}} Summary
 * @typedef {{total: number[], self: number[], base_total?: number[], base_self?: number[]}} WeightColumns
 * @typedef {Summary & {focus_node: number, focus_is_cut_short?: boolean, frames: Frame[], frame_weights?: WeightColumns,
 *   nodes: WeightColumns & {parent: number[], frame: number[], width?: number[], part?: (string | null)[]}}} Graph
 * @typedef {Summary & {matches: {focus: string, total: number}[], has_more: boolean}} Matches
 * @typedef {{grid: number[] | null, block: number[] | null, registers: number | null, shared_memory: number | null,
 *   device: string | null, stream: string | null, count: number, total: number}} Launches
 * @typedef {{name: string, key: string, count: number, total: number, base_count?: number, base_total?: number,
 *   part?: string, group?: Record<string, string>, launches?: Launches[]} & Record<"mean" | "min" | "max" | "p50" | "p95", number | null>} Kernel
 * @typedef {{key: string, count: number, values: {value: string, total: number}[]}} Label
 * @typedef {{id: number, name: string, is_device: boolean, depth: number[], start: number[], end: number[], frame: number[],
 *   counter?: Counter}} Track
 * @typedef {{id: number, name: string, unit: Metric["unit"], time: number[], value: number[]}} Counter
 * @typedef {Summary & {frames: Frame[], tracks: Track[], marker_tracks: Omit<Track, "is_device">[], marker_names: string[],
 *   counters: Counter[]}} Timeline
 * @typedef {{events: {name: string, arguments: Record<string, unknown>}[]}} BlockEvents
 * @typedef {{host_track: number, launched: number, device_track: number, start: number, end: number, frame: number, caller: number}} Connection
 * @typedef {{count: number, frames: Frame[], launches: Connection[]}} Connections
 */

/**
 * @template T
 * @typedef {Summary & {count: number, frame_row?: number, clipped_count?: number, has_calls?: boolean, rows: T[]}} Table
 */

export {};
