"""The real datasets, from the folder that docs/benchmarks.md describes. Two-class labels are ±1."""

import functools
import gzip

import numpy as np
from scipy import sparse


def signs(positive):
    return np.where(positive, 1.0, -1.0)


def pair(rows, labels, negative, positive):
    """The rows of two classes as float64, and their labels."""
    chosen = (labels == negative) | (labels == positive)
    return rows[chosen].astype(np.float64), signs(labels[chosen] == positive)


@functools.cache
def mnist(folder, split="train"):
    """Raw pixels as bytes, and digits."""
    with np.load(folder / "mnist.npz") as arrays:
        return arrays[f"x_{split}"].reshape(-1, 784), arrays[f"y_{split}"]


@functools.cache
def fashion(folder):
    """The training set of Fashion-MNIST: raw pixels as bytes, and classes."""

    def read(name, offset):
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=offset)

    return read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784), read("train-labels-idx1-ubyte.gz", 8)


@functools.cache
def embeddings(folder):
    """Float32 embeddings of package descriptions, and the packages' sections."""
    with np.load(folder / "embeddings.npz") as arrays:
        return arrays["X"], arrays["y"]


@functools.cache
def text(folder, corpus, tfidf=True):
    """The rows of "reuters" or "debian", as counts or under scikit-learn's default TF-IDF."""
    from sklearn.feature_extraction.text import TfidfTransformer

    counts = sparse.load_npz(folder / "text" / f"{corpus}.npz").astype(np.float64)
    return sparse.csr_array(TfidfTransformer().fit_transform(counts) if tfidf else counts)


def reuters(folder, topic, tfidf=True):
    """One topic against the rest."""
    with np.load(folder / "text" / "reuters.labels.npz") as labels:
        return text(folder, "reuters", tfidf), signs(labels["has_topic"][:, list(labels["topics"]).index(topic)])


def debian(folder, section, tfidf=True):
    """One section against the rest."""
    with np.load(folder / "text" / "debian.labels.npz") as labels:
        return text(folder, "debian", tfidf), signs(labels["section"] == section)


def platt(folder, name):
    """The set "a8a" or "w8a"."""
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(folder / f"{name}.gz")
    return sparse.csr_array((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape), y
