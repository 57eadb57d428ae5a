"""Making multipliers balance every class exactly, as free intercepts demand.

Read the multiplier of a comparison as a flow from the point's own class to the rival. The intercepts drop out of the
dual only if as much flows into each class as out of it. Any flow is such a circulation, plus paths that lead from the
classes with a surplus to those with a deficit. Those paths are removed here, in integers. Multipliers only fall, so
they stay within their bounds. For two classes this is cutting the heavier class down to the lighter.
"""

from fractions import Fraction
from itertools import pairwise

import numpy as np

from hyperrefine.margins.exact import Exact, as_integers, nearest_float
from hyperrefine.margins.joint.comparisons import Comparisons
from hyperrefine.model.problem import Balanced
from hyperrefine.numerics.arithmetic import EPS, Floats, Indices, Mask


class ClassBalance:
    def __init__(self, comparisons: Comparisons) -> None:
        self._comparisons = comparisons

    def exactly(self, indices: Indices, multipliers: Floats) -> Balanced:
        """The circulation that is left of these multipliers ≥ 0."""
        classes, edges, (given, unit) = self._comparisons.classes, self._edges(indices), as_integers(multipliers)
        flows = np.zeros(classes * classes, dtype=object)
        np.add.at(flows, edges, given)
        losses = flows - _circulation(flows.reshape(classes, classes).copy()).ravel()

        # An edge's loss is taken from its largest multipliers, beside which it is usually a rounding error.
        kept, order = given.copy(), np.lexsort((-multipliers, edges))
        cut = np.flatnonzero(losses)
        for loss, position in zip(losses[cut], edges[order].searchsorted(cut), strict=True):
            for i in order[position:]:
                kept[i], loss = max(given[i] - loss, 0), max(loss - given[i], 0)
                if not loss:
                    break
        return _as_floats(multipliers, kept, unit, np.flatnonzero(kept != given))

    def mended(self, indices: Indices, multipliers: Floats, caps: Floats) -> Floats:
        """The free multipliers take up the imbalance in proportion to their room, as conductors share a current."""
        _, own, rival, classes = self._comparisons
        edges, room = self._edges(indices), np.minimum(multipliers, caps - multipliers)
        flows, links = (np.bincount(edges, x, classes**2).reshape(classes, classes) for x in (multipliers, room))
        links = links + links.T
        if np.isfinite(links).all():
            potentials = np.linalg.lstsq(
                np.diag(links.sum(axis=1)) - links, (flows - flows.T).sum(axis=1), classes * EPS
            )[0]
            if np.abs(shares := potentials[own[indices]] - potentials[rival[indices]]).max() < 1:
                multipliers = np.minimum(multipliers - room * shares, caps)
        return self.exactly(indices, multipliers).multipliers

    def _edges(self, indices: Indices) -> Indices:
        _, own, rival, classes = self._comparisons
        return own[indices] * classes + rival[indices]


def _as_floats(multipliers: Floats, kept: Exact, unit: Fraction, changed: Indices) -> Balanced:
    """Each changed multiplier is written as a float and as many smaller floats as make it exact."""
    rounded, positions, remainders = multipliers.copy(), [], []
    rounded[changed] = 0.0
    for i in changed[kept[changed] > 0].tolist():
        rounded[i] = nearest_float(exact := kept[i] * unit, upward=True)
        rest = exact - Fraction(rounded[i])
        while term := float(rest):
            positions.append(i)
            remainders.append(term)
            rest -= Fraction(term)
    return Balanced(rounded, np.array(positions, dtype=np.intp), np.array(remainders), kept, unit)


def _circulation(flows: Exact) -> Exact:
    """In place. Each path that is removed uses up a surplus, a deficit or an edge, so the loop ends."""
    surplus, largest = flows.sum(axis=1) - flows.sum(axis=0), flows.max() or 1
    # These floats only choose the paths. The floor keeps every edge in sight, however small its flow.
    widths = np.where(flows > 0, np.maximum((flows / largest).astype(np.float64), 1e-300), 0.0)
    is_short = (surplus < 0).astype(bool)
    for source in np.flatnonzero(surplus > 0).tolist():
        while surplus[source]:
            path = _widest_path(widths, source, is_short)
            amount = min(surplus[source], -surplus[path[-1]], *(flows[edge] for edge in pairwise(path)))
            for edge in pairwise(path):
                flows[edge] -= amount
                widths[edge] = flows[edge] and max(flows[edge] / largest, 1e-300)
            surplus[source] -= amount
            surplus[path[-1]] += amount
            is_short[path[-1]] = surplus[path[-1]] < 0
    return flows


def _widest_path(widths: Floats, source: int, is_goal: Mask) -> list[int]:
    """By Dijkstra's method. A surplus must flow to some class with a deficit, so a goal is always reached."""
    reach, before = widths[source].copy(), np.full(len(widths), source)
    is_open = np.arange(len(widths)) != source
    while not is_goal[node := int((reach * is_open).argmax())]:
        is_open[node] = False
        onward = np.minimum(widths[node], reach[node])
        is_wider = is_open & (onward > reach)
        reach[is_wider], before[is_wider] = onward[is_wider], node
    path = [node]
    while path[-1] != source:
        path.append(int(before[path[-1]]))
    return path[::-1]
