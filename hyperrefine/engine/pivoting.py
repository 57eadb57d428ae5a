"""The kernel of the active-set solver. It runs as plain NumPy, or compiled once that pays.

The *basis* is a set of independent rows whose multipliers may move. Its factor R has RᵀR = Z·Zᵀ over those rows, and
gains or loses a column as rows enter and leave. There are two ways to keep it:

- From the members' Gram matrix G, whose cost does not depend on the number of columns. Z then holds only the columns
  that have a proximal term, and v their part of the plane.
- From the rows, with Z = RᵀQ for orthonormal rows Q. That loses half as many digits. G is then empty.

Every loop stays in this file, because Numba's cache notices changes only in the file of a kernel. The helpers may not
allocate arrays.
"""

import math

import numpy as np

from hyperrefine.numerics.arithmetic import EPS, Floats, Indices, Mask
from hyperrefine.numerics.kernels import add, add_four, add_rows, copy, dot, dot_four, helper, nested, products, rotate

SOLVED, UNFINISHED, STUCK, HELD_BACK = range(4)  # the last means that the proximal term is too strong
# A row whose pivot is under this share of its length counts as dependent. A Gram matrix resolves no less.
DEPENDENT = 1e-7
# Between two pricings, the basis may grow by this share.
BATCH = 0.05
# In a stack, an answer is corrected at most this many times, from residuals that are computed from the rows.
CORRECTIONS = 3
# A stack's problem is given up after this many changes of the basis for each row.
CHANGES_PER_ROW = 20


@nested
def pivot(
    G: Floats,
    Z: Floats,
    Q: Floats,
    R: Floats,
    basis: Indices,
    size: int,
    wanted: Indices,
    a: Floats,
    moved: Floats,
    caps: Floats,
    r: Floats,
    v: Floats,
    centre: Floats,
    proximal: Floats,
    accuracy: float,
    largest_sum: float,
    budget: int,
) -> tuple[int, int, int]:
    """Add the independent rows among `wanted`, then update the multipliers a, shortfalls r and plane v in place.

    `moved` sums the changes of a, which may be too small to show in a itself. `proximal` is the share of each column's
    penalty that is a proximal term about `centre`. The kernel returns after `budget` changes of the basis, or when Σa
    exceeds `largest_sum`, with a status, the size of the basis and the budget that is left.
    """
    p, step, spare = np.zeros(len(basis)), np.zeros(len(basis)), np.zeros(len(basis))
    violations, shift, changes = np.zeros(len(a)), np.zeros(len(v)), np.zeros(len(a))
    for j in wanted:
        if size < len(basis) - 1 and _append(G, Z, Q, R, basis, size, j, step, spare):
            size += 1
    last_error, total, slow_moves = math.inf, 0.0, 0
    while budget > 0 and total <= largest_sum:
        worst, error = _price(a, caps, r, basis, size, violations)
        least = accuracy + 4 * EPS * _magnitude(Z[worst], v)
        if violations[worst] <= least:
            # The basis is optimal, so the centre of the proximal term moves to the plane, unless it is there already.
            for j in range(len(v)):
                shift[j] = proximal[j] * v[j] - centre[j]
            products(Z, shift, violations)
            error = max(error, math.sqrt(dot(violations, violations) / len(r)))
            slow_moves = 0 if error < last_error / 2 else slow_moves + 1
            # Across a very thin gap, the rounding of the scores keeps the centre wandering by this share of the plane.
            is_noise = dot(shift, shift) < (least - accuracy) ** 2 * dot(v, v)
            if error <= accuracy or (slow_moves and (is_noise or error <= math.sqrt(least))):
                return SOLVED, size, budget
            if slow_moves * BATCH > 1:
                return HELD_BACK, size, budget
            add(1.0, shift, centre)
            add(1.0, shift, v)
            add(-1.0, violations, r)
            violations.fill(0.0)
            last_error, budget = error, budget - 1
        elif size == len(basis):
            return STUCK, size, budget
        for i in range(size):
            p[i] = r[basis[i]]
        _forward(R, p, size)
        least, room = max(least, 0.3 * violations[worst]), min(size + 1 + int(BATCH * size), len(basis))
        while violations[worst] > least and size < room:
            is_independent = _append(G, Z, Q, R, basis, size, worst, step, spare)
            p[size] = (r[worst] - dot(step[:size], p[:size])) / R[size, size]
            size, budget, last_error, violations[worst] = size + 1, budget - 1, math.inf, 0.0
            if not is_independent:
                break
            worst = int(violations.argmax())
        size, total = _descend(Q, R, basis, size, a, changes, caps, v, p, step, spare), a.sum()
        add(1.0, changes, moved)
        _update_shortfalls(G, Z, changes, r, v)
    return UNFINISHED if total < math.inf else STUCK, size, budget


def pivot_stack(
    grams: Floats,
    rows: Floats,
    y: Floats,
    diagonals: Floats,
    caps: Floats,
    guesses: Indices,
    limits: Floats,
    rank: int,
    accuracy: float,
    multipliers: Floats,
    planes: Floats,
    changes: Indices,
    is_unbounded: Mask,
) -> None:
    """Solve each problem of a stack with `pivot`, and write the last four arrays. It is only ever run compiled.

    `rows` is Z without the signs y, with the intercept's column last, and `grams` holds its products or is empty. Both
    have an entry for each problem or one for all. `diagonals` is the loss's curvature, and no more than `rank` rows
    are independent. Each basis starts with the `guesses` that are not negative. Multipliers whose sum passes the limit
    in a step with a dependent row are unbounded, and are made into a witness of overlap.
    """
    count, width, by_gram = rows.shape[1], rows.shape[2], len(grams) > 0
    columns, room, side = 1 if by_gram else width, min(count, rank + 1) + 1, count if by_gram else 0
    G, Z, Q = np.zeros((side, side)), np.zeros((count, columns)), np.zeros((0 if by_gram else room, width))
    R, basis, proximal = np.zeros((room, room)), np.zeros(room, np.intp), np.zeros(columns)
    moved, r, v, centre = np.zeros(count), np.zeros(count), np.zeros(columns), np.zeros(columns)
    proximal[-1] = 1.0
    for k in range(len(y)):
        own, a, plane, limit = rows[k % len(rows)], multipliers[k], planes[k], limits[k]
        _apply_signs(own, y[k], Z)
        if by_gram:
            _apply_signs_twice(grams[k % len(grams)], y[k], diagonals[k], G)
        size, budget, corrections, wanted = 0, CHANGES_PER_ROW * count, 0, guesses[k, : _count_chosen(guesses[k])]
        r.fill(1.0)
        v.fill(0.0)
        centre.fill(0.0)
        while corrections <= CORRECTIONS:
            moved.fill(0.0)
            status, size, budget = pivot(
                G, Z, Q, R, basis, size, wanted, a, moved, caps[k], r, v, centre, proximal, accuracy / 2, limit, budget
            )
            wanted, last = wanted[:0], own[basis[size - 1]]
            if status == STUCK or budget <= 0:
                break
            if status == UNFINISHED:  # the sum is past the limit, either from an overlap or from a thin margin
                is_unbounded[k] = size > rank or R[size - 1, size - 1] < 100 * DEPENDENT * math.sqrt(dot(last, last))
                limit = 2 * a.sum()
            # A Gram matrix loses digits, which another call wins back from the rows' own shortfalls.
            _combine(own, y[k], moved, plane)
            copy(v, plane[width - columns :])
            if is_unbounded[k] or _true_shortfalls(own, y[k], plane, diagonals[k], a, caps[k], r) <= accuracy:
                break
            corrections += status == SOLVED
        changes[k] = CHANGES_PER_ROW * count - budget
        if is_unbounded[k]:
            # The dependent row's multiplier is held, and the others cancel Zᵀa. A cap of zero hides a row from `pivot`.
            held, size = basis[size - 1], size - 1
            for _ in range(CORRECTIONS - 1):
                plane.fill(0.0)
                _combine(own, y[k], a, plane)
                products(own, plane, r)
                weight, a[held] = a[held], 0.0
                for i in range(count):
                    r[i], caps[k, i] = -y[k, i] * r[i], math.inf if a[i] > 0 else 0.0
                v.fill(0.0)
                centre.fill(0.0)
                _, size, _ = pivot(
                    G, Z, Q, R, basis, size, wanted, a, moved, caps[k], r, v, centre, proximal, 0.0, math.inf, 1
                )
                a[held] = weight


@helper
def _apply_signs(rows: Floats, y: Floats, Z: Floats) -> None:
    """Z ← the last columns of the rows, each row times its sign."""
    for i in range(len(y)):
        row = rows[i, rows.shape[1] - Z.shape[1] :]
        for j in range(len(row)):
            Z[i, j] = y[i] * row[j]


@helper
def _apply_signs_twice(gram: Floats, y: Floats, diagonal: Floats, G: Floats) -> None:
    for i in range(len(y)):
        sign = y[i]
        for j in range(len(y)):
            G[i, j] = sign * y[j] * gram[i, j]
        G[i, i] += diagonal[i]


@helper
def _count_chosen(guesses: Indices) -> int:
    count = 0
    while count < len(guesses) and guesses[count] >= 0:
        count += 1
    return count


@helper
def _combine(rows: Floats, y: Floats, a: Floats, plane: Floats) -> None:
    """plane += Zᵀa."""
    for i in range(len(y)):
        if a[i] != 0:
            add(a[i] * y[i], rows[i], plane)


@helper
def _true_shortfalls(
    rows: Floats, y: Floats, plane: Floats, diagonal: Floats, a: Floats, caps: Floats, r: Floats
) -> float:
    """Compute r from the plane, and return the worst violation."""
    worst = 0.0
    for i in range(len(y)):
        r[i] = 1 - y[i] * dot(rows[i], plane) - diagonal[i] * a[i]
        worst = max(worst, r[i] * (a[i] < caps[i]), -r[i] * (a[i] > 0))
    return worst


@helper
def _price(a: Floats, caps: Floats, r: Floats, basis: Indices, size: int, violations: Floats) -> tuple[int, float]:
    """Find each row's violation. Returns the worst row outside the basis, and the worst violation within it."""
    _find_violations(a, caps, r, violations)
    error = 0.0
    for i in range(size):
        error, violations[basis[i]] = max(error, abs(r[basis[i]])), 0.0
    return int(violations.argmax()), error


@helper
def _descend(
    Q: Floats,
    R: Floats,
    basis: Indices,
    size: int,
    a: Floats,
    changes: Floats,
    caps: Floats,
    v: Floats,
    p: Floats,
    step: Floats,
    spare: Floats,
) -> int:
    """Move to the optimum of the basis, dropping each row whose multiplier meets a bound. p is R⁻ᵀ·r."""
    while size:
        _backward(R, p, step, size)
        length, leaving = 1.0, -1
        for i in range(size):
            room = a[basis[i]] if step[i] < 0 else caps[basis[i]] - a[basis[i]]
            if room < length * abs(step[i]):
                length, leaving = room / abs(step[i]), i
        for i in range(size):
            j = basis[i]
            changes[j] += length * step[i]
            a[j] = min(max(a[j] + length * step[i], 0.0), caps[j]) if i != leaving else 0.0 if step[i] < 0 else caps[j]
        if len(Q):
            add_rows(length, p[:size], Q, v)
        if leaving < 0:
            break
        add(-length, p[:size], p[:size])
        _remove(Q, R, basis, size, leaving, p, spare)
        size -= 1
    return size


@helper
def _update_shortfalls(G: Floats, Z: Floats, changes: Floats, r: Floats, v: Floats) -> None:
    """After these changes of the multipliers, which are then cleared."""
    if len(G):
        add_rows(-1.0, changes, G, r)
        add_rows(1.0, changes, Z, v)
    else:
        products(Z, v, changes)
        r.fill(1.0)
        add(-1.0, changes, r)
    changes.fill(0.0)


@helper
def _append(
    G: Floats, Z: Floats, Q: Floats, R: Floats, basis: Indices, size: int, j: int, column: Floats, spare: Floats
) -> bool:
    """Write row j as the factor's next column, and say whether it is independent of the basis.

    A dependent row gets a tiny pivot. The next step is then so long that it ends where some row leaves the basis.
    """
    if len(G):
        for i in range(size):
            column[i] = G[j, basis[i]]
        _forward(R, column, size)
        length = math.sqrt(G[j, j])
        height = math.sqrt(max(G[j, j] - dot(column[:size], column[:size]), (DEPENDENT * length) ** 2 / 4))
    else:
        length = math.sqrt(dot(Z[j], Z[j]))
        height = max(_orthogonalise(Z[j], Q, size, column[:size], spare[:size]), EPS**2 * length)
    for i in range(size):
        R[i, size] = column[i]
    R[size, size], basis[size] = max(height, EPS**8), j
    return height > DEPENDENT * length


@helper
def _orthogonalise(row: Floats, Q: Floats, size: int, inside: Floats, again: Floats) -> float:
    """Gram-Schmidt: write the row's coordinates in Q, and the next row of Q. Returns the length of what was left."""
    outside = Q[size]
    copy(row, outside)
    inside.fill(0.0)
    # A pass leaves an error in proportion to what it removed, so repeat until one removes next to nothing.
    for _ in range(5 if size < len(row) else 1):
        products(Q, outside, again)
        add_rows(-1.0, again, Q, outside)
        add(1.0, again, inside)
        left = math.sqrt(dot(outside, outside))
        if size < len(row) and math.sqrt(dot(again, again)) < DEPENDENT * left:
            for i in range(len(outside)):
                outside[i] /= left
            return left
    outside.fill(0.0)
    return 0.0


@helper
def _remove(Q: Floats, R: Floats, basis: Indices, size: int, leaving: int, p: Floats, spare: Floats) -> None:
    """Delete a column of R, and make it triangular again with Givens rotations, which Q and p follow."""
    for i in range(size):
        first = max(leaving + 1, i)
        copy(R[i, first:size], spare)
        copy(spare[: size - first], R[i, first - 1 :])
    for i in range(leaving, size - 1):
        basis[i], height = basis[i + 1], math.hypot(R[i, i], R[i + 1, i])
        cosine, sine = R[i, i] / height, R[i + 1, i] / height
        rotate(cosine, sine, R[i, i : size - 1], R[i + 1, i : size - 1])
        p[i], p[i + 1] = cosine * p[i] + sine * p[i + 1], cosine * p[i + 1] - sine * p[i]
        if len(Q):
            rotate(cosine, sine, Q[i], Q[i + 1])


@helper
def _forward(R: Floats, x: Floats, size: int) -> None:
    """x ← R⁻ᵀ·x, four rows at a time, since on a small basis starting a loop costs more than running it."""
    whole = size - size % 4
    for i in range(0, whole, 4):
        a, b, c, d = R[i, i:size], R[i + 1, i:size], R[i + 2, i:size], R[i + 3, i:size]
        x[i] = e = x[i] / a[0]
        x[i + 1] = f = (x[i + 1] - e * a[1]) / b[1]
        x[i + 2] = g = (x[i + 2] - e * a[2] - f * b[2]) / c[2]
        x[i + 3] = h = (x[i + 3] - e * a[3] - f * b[3] - g * c[3]) / d[3]
        add_four((-e, -f, -g, -h), a[4:], b[4:], c[4:], d[4:], x[i + 4 : size])
    for i in range(whole, size):
        x[i] /= R[i, i]
        add(-x[i], R[i, i + 1 : size], x[i + 1 : size])


@helper
def _backward(R: Floats, p: Floats, x: Floats, size: int) -> None:
    """x ← R⁻¹·p, likewise."""
    whole = size - size % 4
    for i in range(size - 1, whole - 1, -1):
        x[i] = (p[i] - dot(R[i, i + 1 : size], x[i + 1 : size])) / R[i, i]
    for i in range(whole - 4, -1, -4):
        a, b, c, d = R[i, i:size], R[i + 1, i:size], R[i + 2, i:size], R[i + 3, i:size]
        e, f, g, h = dot_four(a[4:], b[4:], c[4:], d[4:], x[i + 4 : size])
        x[i + 3] = h = (p[i + 3] - h) / d[3]
        x[i + 2] = g = (p[i + 2] - g - c[3] * h) / c[2]
        x[i + 1] = f = (p[i + 1] - f - b[3] * h - b[2] * g) / b[1]
        x[i] = (p[i] - e - a[3] * h - a[2] * g - a[1] * f) / a[0]


@helper
def _magnitude(row: Floats, v: Floats) -> float:
    total = 0.0
    for j in range(len(v)):
        total += abs(row[j] * v[j])
    return total


@helper
def _find_violations(a: Floats, caps: Floats, r: Floats, violations: Floats) -> None:
    for i in range(len(a)):
        violations[i] = max(r[i] * (a[i] < caps[i]), -r[i] * (a[i] > 0))
