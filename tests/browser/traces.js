// Builds small synthetic PyTorch traces. Times are in microseconds.

export const operator = (name, start, duration, thread = 1) => event("cpu_op", name, thread, start, duration);

function event(cat, name, tid, ts, dur, args) {
  return { ph: "X", cat, name, pid: 1, tid, ts, dur, args };
}

let correlation = 0;

/** A kernel, and the call that launches it. */
export function kernel(name, { launched, start = launched + 5, duration, thread = 1, grid = [1, 1, 1] }) {
  correlation += 1;
  return [
    event("cuda_runtime", "cudaLaunchKernel", thread, launched, 1, { correlation }),
    event("kernel", name, 7, start, duration, { correlation, device: 0, stream: 7, grid, block: [32, 1, 1] }),
  ];
}

export const trace = (...events) => JSON.stringify({ schemaVersion: 1, traceEvents: events.flat(2) }, null, 1);
