"""Run by a Python that has `transformers`: reads a job on each line, and prints a line when it is done."""

import json
import sys
from functools import cache

import torch
from transformers import AutoModel, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase, logging

logging.set_verbosity_error()
logging.disable_progress_bar()


@cache
def load(name: str, dtype: str) -> tuple[PreTrainedTokenizerBase, PreTrainedModel]:
    return AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name, dtype=getattr(torch, dtype))


for line in sys.stdin:
    name, dtype, size, sequences = json.loads(line)
    tokenizer, model = load(name, dtype)
    sequences.sort(key=len)
    with torch.inference_mode():
        for k in range(0, len(sequences), size):
            model(**tokenizer(sequences[k : k + size], padding=True, return_tensors="pt"))
    print("done", flush=True)
