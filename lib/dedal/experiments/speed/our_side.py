"""Our side of the race in `peers.embedding`: reads a job on each line, and prints a line when it is done."""

import json
import sys
from functools import cache

from dedal import Aligner

load = cache(Aligner)
for line in sys.stdin:
    model, sequences = json.loads(line)
    load(model).embed(sequences)
    print("done", flush=True)
