"""A sparse problem with a million rows and a million columns."""

from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

import hyperrefine
from benchmarks import problems, race
from benchmarks.harness import heading, lead_of, peak_memory, report_targets, row, stopwatch

TITLE = "A million sparse rows"
METHOD = """
Generated documents under TF-IDF, with about 40 entries a row and noisy labels, at C = 1. `refine` runs once, to a gap
of 1e-5, while `tracemalloc` records its peak memory beyond the matrix. LinearSVC only has to come within 1e-5 of that
answer, which favours it, and is given 1.5 times as long as we took.
"""
# Repeats among this many words leave about 40 distinct ones.
WORDS = 48
TIME_LIMIT = 60.0


def main(arguments):
    size = 20_000 if arguments.smoke else 1_000_000
    X = sparse.csr_array(TfidfTransformer().fit_transform(problems.documents(size, size, WORDS)))
    X, y = problems.with_noisy_labels(X, 0.3)
    solved = []
    peak = peak_memory(
        lambda: solved.extend(stopwatch(lambda: hyperrefine.refine(X, y, C=1, tol=1e-5, time_limit=TIME_LIMIT)))
    )
    ours = race.confirmed(X, y, *solved)
    peer = race.fastest(X, y, 1, ours.result.w, ["LinearSVC"], 1.5 * ours.seconds)
    memory = peak / (X.data.nbytes + X.indices.nbytes + X.indptr.nbytes)
    heading("Shape", "Entries a row", "`refine`, ms", "Memory, MB", "Peer, ms")
    row(f"{size:,} × {size:,}", f"{X.nnz / size:.0f}", ours, f"{peak / 1e6:,.0f}", peer)
    return report_targets(
        [
            race.all_proved([ours]),
            lead_of("Against LinearSVC", 1, peer.seconds / ours.seconds),
            ("Memory with the matrix, over the matrix's", "under 3×", f"{1 + memory:.1f}×", 1 + memory < 3),
        ]
    )
