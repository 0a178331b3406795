"""Times Holistic Trace Analysis from loading a folder of traces to its temporal breakdown: hta_breakdown.py FOLDER"""

import json
import os
import sys
import time

# Otherwise it rounds each time to a microsecond. It reads this while it is imported.
os.environ["HTA_DISABLE_NS_ROUNDING"] = "1"

from hta.trace_analysis import TraceAnalysis

start = time.perf_counter()
analysis = TraceAnalysis(trace_dir=sys.argv[1], include_last_profiler_step=True)
breakdown = analysis.get_temporal_breakdown(visualize=False).iloc[0]
seconds = time.perf_counter() - start
nanoseconds = {name: round(breakdown[f"{name}_time(us)"] * 1000) for name in ("idle", "compute", "kernel")}
print(json.dumps({"seconds": seconds, **nanoseconds}))
