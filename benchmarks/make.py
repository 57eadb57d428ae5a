"""Make the datasets that are not published as files.

python -m benchmarks.make reuters DATA reuters.zip       # NLTK's copy of the corpus
python -m benchmarks.make debian DATA packages.txt       # the output of `apt-cache dumpavail`
python -m benchmarks.make embeddings DATA packages.txt   # needs onnxruntime, tokenizers<1 and huggingface_hub
"""

import argparse
import re
import zipfile
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import MultiLabelBinarizer

from benchmarks import problems

MODEL = "Xenova/all-MiniLM-L6-v2"
SECTIONS = (
    "admin devel editors fonts games graphics haskell java mail math net perl python science sound text utils video "
    "web x11"
)
ROWS_PER_SECTION, BATCH = 400, 64


def reuters(folder, source):
    with zipfile.ZipFile(source) as archive:
        entries = [line.split() for line in archive.read("reuters/cats.txt").decode().splitlines()]
        texts = [archive.read(f"reuters/{name}").decode("latin-1") for name, *_ in entries]
    coder = MultiLabelBinarizer()
    has_topic = coder.fit_transform([topics for _, *topics in entries]).astype(bool)
    _save(folder, "reuters", CountVectorizer(), texts, topics=coder.classes_.astype(str), has_topic=has_topic)


def debian(folder, source):
    packages = _packages(source)
    texts = [f"{package['Description']} {package.get('Depends', '')}" for package in packages]
    sections = [package["Section"] for package in packages]
    _save(folder, "debian", CountVectorizer(ngram_range=(1, 2)), texts, section=sections)


def embeddings(folder, source):
    sections, rng, texts = {p["Description"]: p["Section"] for p in _packages(source)}, np.random.default_rng(0), []
    for section in SECTIONS.split():
        texts += rng.permutation([text for text in sections if sections[text] == section])[:ROWS_PER_SECTION].tolist()
    X = _embedded(texts)
    np.savez(folder / "embeddings.npz", X=X, y=[sections[text] for text in texts])
    rows, labels = problems.shuffled(X, 800)
    np.savez(folder / "stalling-embeddings.npz", X=rows, y=labels)


def _packages(source):
    stanzas = source.read_text(encoding="utf-8").split("\n\n")
    found = [dict(re.findall(r"^(Section|Description|Depends)(?:-en)?: (.*)", text, re.M)) for text in stanzas]
    return [package for package in found if "Section" in package and "Description" in package]


def _save(folder, name, counter, texts, **labels):
    (folder / "text").mkdir(exist_ok=True)
    sparse.save_npz(folder / "text" / f"{name}.npz", counter.fit_transform(texts))
    np.savez(folder / "text" / f"{name}.labels.npz", **labels)


def _embedded(texts):
    """The mean of each text's token vectors, scaled to length 1."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_padding()
    model, rows = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx")), []
    for first in range(0, len(texts), BATCH):
        encoded = tokenizer.encode_batch(texts[first : first + BATCH])
        ids, mask = (np.array([getattr(one, part) for one in encoded]) for part in ("ids", "attention_mask"))
        (tokens,) = model.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})
        rows.append((tokens * mask[:, :, None]).sum(axis=1))
    X = np.vstack(rows)
    return (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32)


if __name__ == "__main__":
    makers = {maker.__name__: maker for maker in (reuters, debian, embeddings)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", choices=makers)
    parser.add_argument("folder", type=Path)
    parser.add_argument("source", type=Path)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    makers[arguments.dataset](arguments.folder, arguments.source)
