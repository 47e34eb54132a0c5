"""Run by each Python that the tests start. Most live for seconds, a third of which went to the collector."""

import atexit
import gc

gc.set_threshold(100_000)  # importing and tracing make many objects, and little garbage
atexit.register(gc.freeze)
