// What the page calls the common metrics. Any other metric keeps the name that its file gives it.

/** @type {Map<string, {title: string, about: string}>} */
const METRICS = new Map(
  [
    ["gpu_time", "GPU time", "How long each kernel and copy ran, under the code that launched it."],
    ["gpu_idle", "GPU idle time", "Each moment in which the GPU is idle, under what the launching thread was doing."],
    ["step_time", "Step time", "How long the median step of each GPU trace took."],
    ["launches", "Launches", "How many kernels and copies each call path started."],
    ["host_time", "Host time", "How long the traced threads spent in each call, working or waiting."],
    ["peak_memory", "Peak memory", "The memory that was allocated at the peak, under the calls that allocated it."],
    ["samples", "Samples", "How often the recorder found the program in each call."],
    ["cpu", "CPU time", "How long each call ran on a processor."],
    ["cpu-clock", "CPU clock", "How long each call ran on a processor."],
    ["task-clock", "Task clock", "How long each call ran on a processor."],
    ["wall", "Wall time", "How long each call took, working or waiting."],
    ["time", "Time", "How long each call took."],
    ["calls", "Calls", "How many times each function was called."],
    ["cycles", "CPU cycles", "The processor’s cycles that each call took."],
    ["instructions", "Instructions", "The machine instructions that each call ran."],
    ["alloc_space", "Allocated bytes", "All memory that each call allocated, even if it was freed again."],
    ["alloc_objects", "Allocated objects", "All objects that each call allocated, even if they were freed again."],
    ["inuse_space", "Bytes in use", "The memory that was not yet freed, under the calls that allocated it."],
    ["inuse_objects", "Objects in use", "The objects that were not yet freed, under the calls that allocated them."],
    ["reserved_space", "Reserved bytes", "What PyTorch holds of the device’s memory, in use or free."],
    ["space", "Bytes", "The memory that the recorder counts for each call."],
    ["allocations", "Allocations", "How many blocks of memory the recorder counts for each call."],
    ["off_cpu", "Time off the CPU", "How long threads were switched out, under the stack with which they left."],
    ["lock_delay", "Waiting for locks", "How long each call waited to enter a monitor."],
    ["socket_delay", "Waiting for sockets", "How long each call waited to read from or write to a socket."],
    ["file_delay", "Waiting for files", "How long each call waited to read, write or flush a file."],
    ["sleep_delay", "Time asleep", "How long each call slept."],
    ["park_delay", "Time parked", "How long each call was parked, for a lock, a future or more work."],
    ["wait_delay", "Time in wait", "How long each call waited to be notified."],
    ["goroutine", "Goroutines", "How many goroutines were in each call."],
    ["contentions", "Waits", "How many times each call had to wait for a lock or a channel."],
    ["delay", "Waiting time", "How long each call waited for a lock or a channel."],
  ].map(([name, title, about]) => [name, { title, about }]),
);

/** @param {string} name */
export const metricTitle = (name) => METRICS.get(name)?.title ?? name;

/** @param {string} name */
export const aboutMetric = (name) => METRICS.get(name)?.about ?? "";

/** @param {{name: string}[]} metrics */
export const metricOptions = (metrics) =>
  metrics.map(({ name }) => Object.assign(new Option(metricTitle(name), name), { title: aboutMetric(name) }));
