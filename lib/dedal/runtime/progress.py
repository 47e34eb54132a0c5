"""Progress bars: on standard error, and only once the work has proved to be long."""

import sys
import threading
from collections.abc import Iterable

from tqdm import tqdm

tqdm.set_lock(threading.RLock())  # its own is for processes too, and starts one to look after it


def bar[Item](items: Iterable[Item] | None, label: str, **options: float | str | None) -> tqdm[Item]:
    # A log or a notebook keeps every update.
    return tqdm(items, label, delay=3, mininterval=0.2 if sys.stderr.isatty() else 5, **options)
