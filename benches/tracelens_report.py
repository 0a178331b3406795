"""Writes TraceLens's PyTorch report of a trace, and prints its seconds without the imports: tracelens_report.py TRACE FOLDER"""

import json
import sys
import time

from TraceLens.Reporting.generate_perf_report_pytorch import generate_perf_report_pytorch

start = time.perf_counter()
generate_perf_report_pytorch(profile_json_path=sys.argv[1], output_csvs_dir=sys.argv[2])
print(json.dumps({"seconds": time.perf_counter() - start}))
