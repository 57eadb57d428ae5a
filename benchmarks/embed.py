"""Real embeddings to benchmark on: apt-cache dumpavail | python -m benchmarks.embed embeddings.npz

The texts are Debian's one-line package descriptions, and the labels are the sections that their maintainers chose.
The model is all-MiniLM-L6-v2, by Sentence Transformers. It needs onnxruntime, tokenizers<1 and huggingface_hub.
"""

import re
import sys

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
SECTIONS = ("devel", "fonts", "games", "utils")
BATCH = 64


def main(path):
    packages = [
        dict(re.findall(r"^(Section|Description)(?:-en)?: (.*)", text, re.M)) for text in sys.stdin.read().split("\n\n")
    ]
    chosen = {p["Description"]: p["Section"] for p in packages if p.get("Section") in SECTIONS}
    texts = sorted(chosen)
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_padding()
    model, rows = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx")), []
    for first in range(0, len(texts), BATCH):
        encoded = tokenizer.encode_batch(texts[first : first + BATCH])
        ids, mask = (np.array([getattr(one, part) for one in encoded]) for part in ("ids", "attention_mask"))
        (tokens,) = model.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})
        rows.append((tokens * mask[:, :, None]).sum(axis=1))
    X = np.vstack(rows)
    np.savez(path, X=(X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32), y=[chosen[t] for t in texts])


if __name__ == "__main__":
    main(sys.argv[1])
