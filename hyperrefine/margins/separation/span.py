"""The linear span of some rows (x, 1), described by the hyperplanes that pass through all of them.

On these rows, each column is in the *basis*, or is zero, or *depends* on the basis: a multiple of it equals a
combination of the basis columns. Another row is in the span when it obeys the same equations. Where the coefficients
are simple fractions they are kept as whole numbers, so that rows of whole numbers are tested with no rounding at all.
"""

import math
from fractions import Fraction

import numpy as np

from hyperrefine.numerics.arithmetic import EPS, Floats, Indices, Mask, Matrix, as_dense
from hyperrefine.numerics.linear import inner_products

# A column stays out of the basis when less than this share of it is new. That only chooses the coordinates: if the
# rest of it is more than rounding, the rest becomes a coordinate of its own. A Gram matrix resolves its square.
NEW_SHARE = 1e-6
# A coefficient under this share of its equation's largest is tried as zero.
NEGLIGIBLE = 1e-12
# A column is centred when its values exceed their range by this factor. Subtracting one of them then rounds nothing.
FAR = 1e3
# A fraction p/q is taken for a coefficient when it is within SURPRISE/q², which few numbers are by chance.
SURPRISE = 1e-5
# A value is tried as a whole number when it is within this share of one.
NEARLY_WHOLE = 1e-9
LARGEST_DENOMINATOR = 10**6
# Products of two heads of this many bits are summed without rounding over 2¹³ terms.
HEAD_BITS = 20
# Each refinement of a regression gains at least about three digits, by the choice of the basis.
MOST_REFINEMENTS = 6


def tie_rounding(terms: int | Indices) -> Floats:
    """The share of Σ|term| within which a sum of so many terms counts as zero.

    It is the certificate's 4ε for the entries, and ε for each term: half for computing the sum here, and half for the
    sum that made a dependent column in the first place.
    """
    return np.asarray((terms + 4) * EPS)


def with_ones(points: Matrix, intercept: bool) -> Matrix:
    """The rows with the intercept's column at their end, if there is an intercept."""
    return _beside(points, np.ones((points.shape[0], 1))) if intercept else points


def _beside(left: Matrix, right: Matrix) -> Matrix:
    if isinstance(left, np.ndarray):
        return np.hstack([left, right])
    from scipy.sparse import csr_array, hstack

    return csr_array(hstack([left, csr_array(right)], format="csr"))


def stacked(parts: list[Matrix]) -> Matrix:
    if isinstance(parts[0], np.ndarray):
        return np.vstack(parts)
    from scipy.sparse import csr_array, vstack

    return csr_array(vstack(parts, format="csr"))


def entries_in(matrix: Matrix, axis: int) -> Indices:
    """The number of entries that are not zero in each column (axis 0) or row (axis 1)."""
    return np.asarray((matrix != 0).sum(axis=axis)).ravel()


class Span:
    """`coordinates` has these rows in `rank` independent columns, and `error` bounds the error of each entry."""

    def __init__(self, points: Matrix, intercept: bool) -> None:
        """`points` are the rows x, without the intercept's column."""
        self._intercept, points = intercept, with_ones(points, intercept)
        is_used = entries_in(points, 0) > 0
        self._used, self._unused = np.flatnonzero(is_used), np.flatnonzero(~is_used)
        self._points = raw = as_dense(points[:, self._used])
        self._is_whole = bool((raw == np.rint(raw)).all())
        low, high = raw.min(axis=0), raw.max(axis=0)
        # Centring a column that is constant but for rounding would make that rounding look like a spread.
        is_noise = (low < high) & (high - low <= tie_rounding(2) * np.abs(low))
        self._offset = np.where(intercept & ~is_noise & (FAR * (high - low) < np.abs(low)), low, 0.0)
        self._offset[-1:] = 0.0
        self._scale = np.ldexp(1.0, np.frexp(np.maximum(high - self._offset, self._offset - low))[1])
        self._scaled = (raw - self._offset) / self._scale
        self._basis = _independent_columns(self._scaled, intercept)
        self._dependent = np.delete(np.arange(raw.shape[1]), self._basis)
        self.coordinates = self._scaled[:, self._basis]
        self.error = np.zeros(self.coordinates.shape)
        self._multiples, self._coefficients = np.ones(0), np.zeros((len(self._basis), 0))
        if len(self._dependent):
            self._inverse = np.linalg.pinv(inner_products(self.coordinates.T), rcond=EPS, hermitian=True)
            self._find_equations()
        self.rank = self.coordinates.shape[1]
        self.is_everything = self.rank == points.shape[1]

    def outside(self, points: Matrix, slack: float = 1.0) -> Matrix:
        """The score of each row x against each hyperplane through the span. A row of zeros is in the span.

        A score within `slack` times its rounding is made zero.
        """
        points = with_ones(points, self._intercept)
        scores = _scores(
            points, self._used[self._dependent], self._multiples, self._used[self._basis], self._coefficients, slack
        )
        return _beside(scores, points[:, self._unused]) if len(self._unused) else scores

    def in_basis(self, points: Matrix) -> Floats:
        """Other rows x in the basis columns, which are the first of the `coordinates`."""
        chosen = as_dense(with_ones(points, self._intercept)[:, self._used[self._basis]])
        return (chosen - self._offset[self._basis]) / self._scale[self._basis]

    def planes(self, shares: Floats) -> list[Floats]:
        """Roundings of the plane (w, b) that has these shares of the hyperplanes of `outside`, the simplest first."""
        own, others = np.split(shares, [len(self._dependent)])
        plane = np.zeros(len(self._used) + len(self._unused))
        plane[self._unused], plane[self._used[self._dependent]] = others, own * self._multiples
        refined = plane.copy()
        terms = np.abs(self._coefficients) @ np.abs(own)
        plane[self._used[self._basis]] = _without_noise(-self._coefficients @ own, tie_rounding(len(own)) * terms)
        if not own.any():
            return [plane]
        # Where the coefficients are rounded, cancellation between them can lift the plane off the rows.
        weights = (own * self._multiples)[:, None]
        target = self._scaled[:, self._dependent] @ (weights * self._scale[self._dependent, None])
        fitted = self._in_raw_units(self._regress(target), self._offset[self._dependent] @ weights)
        refined[self._used[self._basis]] = -fitted[:, 0]
        return [plane, refined]

    def _find_equations(self) -> None:
        """Set the equation of each dependent column. A column that no equation fits to rounding adds a coordinate."""
        dependent = self._dependent
        fitted = self._regress(self._scaled[:, dependent])
        coefficients = self._in_raw_units(fitted * self._scale[dependent], self._offset[dependent])
        multiples = np.array([_common_denominator(column) for column in coefficients.T])
        simple = np.rint(coefficients * multiples)
        if not self._is_whole:  # then a decimal such as 0.1 should meet its own rounding
            simple, multiples = simple / np.maximum(multiples, 1), np.minimum(multiples, 1)
        is_simple = (multiples > 0) & self._holds(multiples, simple)
        coefficients, multiples = np.where(is_simple, simple, coefficients), np.where(is_simple, multiples, 1.0)
        holds = self._holds(multiples, coefficients)
        self._dependent, self._multiples, self._coefficients = (
            dependent[holds],
            multiples[holds],
            coefficients[:, holds],
        )
        remainders, error = _remainders(self._scaled[:, dependent[~holds]], self.coordinates, fitted[:, ~holds])
        self.coordinates, self.error = np.hstack([self.coordinates, remainders]), np.hstack([self.error, error])

    def _holds(self, multiples: Floats, coefficients: Floats) -> Mask:
        return ~_scores(self._points, self._dependent, multiples, self._basis, coefficients, 1.0).any(axis=0)

    def _regress(self, targets: Floats) -> Floats:
        """Least squares on the basis, refined so that an exact dependence comes out right to its last bits."""
        basis = self.coordinates[:, : len(self._basis)]
        fitted = self._inverse @ (basis.T @ targets)
        for _ in range(MOST_REFINEMENTS):
            change = self._inverse @ (basis.T @ _remainders(targets, basis, fitted)[0])
            fitted += change
            if (np.abs(change) <= NEGLIGIBLE * np.abs(fitted).max(axis=0, initial=0.0)).all():
                break
        return fitted

    def _in_raw_units(self, fitted: Floats, offsets: Floats) -> Floats:
        """Coefficients on the raw basis columns, for targets from which these offsets had been taken."""
        fitted = _without_noise(fitted, NEGLIGIBLE * np.abs(fitted).max(axis=0, initial=0.0))
        fitted /= self._scale[self._basis, None]
        if self._intercept:
            own = self._offset[self._basis]
            terms = np.abs(fitted[0]) + np.abs(offsets) + np.abs(own) @ np.abs(fitted)
            fitted[0] = _without_noise(fitted[0] + offsets - own @ fitted, tie_rounding(0) * terms)
        return fitted


def _scores(
    points: Matrix, dependent: Indices, multiples: Floats, basis: Indices, coefficients: Floats, slack: float
) -> Matrix:
    """By how much each row misses each equation, or zero where that is within `slack` times its rounding."""
    is_needed = coefficients.any(axis=1)
    shares = slack * tie_rounding(np.count_nonzero(coefficients, axis=0) + 1)
    left, right, coefficients = points[:, dependent] * multiples, points[:, basis[is_needed]], coefficients[is_needed]
    if not isinstance(points, np.ndarray):
        left, coefficients = type(points)(left), type(points)(coefficients)
    scores = left - right @ coefficients
    return scores * (abs(scores) > (abs(left) + abs(right) @ abs(coefficients)) * shares)


def _independent_columns(matrix: Floats, intercept: bool) -> Indices:
    """A well-conditioned basis, which starts with the intercept's column if there is one."""
    if not matrix.size:
        return np.arange(0)
    if len(matrix) > matrix.shape[1]:
        squares, vectors = np.linalg.eigh(inner_products(matrix.T))
        axes = vectors.T[squares > NEW_SHARE**2 * squares[-1]]
    else:
        _, values, axes = np.linalg.svd(matrix, full_matrices=False)
        axes = axes[values > NEW_SHARE * values[0]]
    if len(axes) == matrix.shape[1]:
        return np.roll(np.arange(len(axes)), int(intercept))
    # This is Cholesky with pivoting on the projector axesᵀ·axes.
    factor, left, chosen = np.zeros(axes.shape), np.einsum("ij,ij->j", axes, axes), []
    for step in range(len(axes)):
        j = matrix.shape[1] - 1 if intercept and not step else int((left > left.max() / 2).argmax())
        factor[step] = (axes[:, j] @ axes - factor[:step, j] @ factor[:step]) / math.sqrt(left[j])
        left -= factor[step] ** 2
        chosen.append(j)
    return np.array(chosen, np.intp)


def _remainders(targets: Floats, basis: Floats, fitted: Floats) -> tuple[Floats, Floats]:
    """`targets − basis @ fitted` with about 20 more bits than float64, and a bound on its error. |basis| ≤ 1."""
    count = basis.shape[1]
    step = 2.0 ** -min(HEAD_BITS, (53 - count.bit_length()) // 2)
    grid = step * np.ldexp(1.0, np.frexp(np.abs(fitted).max(axis=0, initial=0.0))[1])
    basis_head, fitted_head = np.rint(basis / step) * step, np.rint(fitted / grid) * grid
    remainders = (targets - basis_head @ fitted_head) - (
        basis_head @ (fitted - fitted_head) + (basis - basis_head) @ fitted
    )
    # The tails' products add up to at most count·grid, and each of their count + 2 roundings is relative to that.
    return remainders, EPS * (np.abs(remainders) + (count + 2) * count * grid)


def _without_noise(values: Floats, noise: Floats) -> Floats:
    return np.where(np.abs(values) > noise, values, 0.0)


def _common_denominator(values: Floats) -> float:
    """The least whole number that makes all the values whole, but for their errors, or 0 if there is no small one."""
    common = 1
    while common <= LARGEST_DENOMINATOR:
        scaled = common * values
        misses = np.abs(scaled - np.rint(scaled)) > np.minimum(NEARLY_WHOLE * np.abs(scaled), SURPRISE)
        if not misses.any():
            return float(common)
        value = float(scaled[misses.argmax()])
        fraction = Fraction(value).limit_denominator(LARGEST_DENOMINATOR)
        if fraction.denominator == 1 or abs(value - fraction) * fraction.denominator**2 > SURPRISE:
            break
        common *= fraction.denominator
    return 0.0
