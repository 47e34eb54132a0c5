"""Writes esm_reference.json from `transformers`. Run it where torch and transformers are installed."""

import json
from pathlib import Path

import torch
import transformers

NAME = "facebook/esm2_t12_35M_UR50D"
SHORT = "MKTAYIAKQRQISFVKSHFSRQLEERLGLIEVQXBUZOAPILSRVGDGTQDNLSGAEKAVQVKVKALPDAQFEVV"

tokenizer, model = (
    transformers.AutoTokenizer.from_pretrained(NAME),
    transformers.EsmModel.from_pretrained(NAME),
)
cases = []
for sequence in (SHORT, (SHORT + SHORT[::-1]) * 4):
    with torch.no_grad():
        output = model.eval()(**tokenizer(sequence, return_tensors="pt"), output_hidden_states=True)
    layers = {6: output.hidden_states[6], 12: output.last_hidden_state}
    step = len(sequence) // 7
    states = {
        k: [[round(v, 4) for v in row] for row in x[0, ::step, ::40].tolist()] for k, x in layers.items()
    }
    cases.append({"sequence": sequence, "step": step, "states": states})
reference = {"transformers": transformers.__version__, "cases": cases}
Path(__file__).with_name("esm_reference.json").write_text(json.dumps(reference) + "\n")
