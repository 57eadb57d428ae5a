"""A diagnosis in plain sentences, with the user's own names, levels and labels."""

from collections.abc import Sequence

from hyperrefine.margins.separation.alone import Cut
from hyperrefine.margins.separation.blame import Blame
from hyperrefine.margins.separation.certificate import Finding
from hyperrefine.model.diagnosis import Alone, Column, Separation
from hyperrefine.model.labels import listing
from hyperrefine.model.problem import Problem

# So many of the columns that separate alone get a sentence each.
EXPLAINED = 5


def column_of(problem: Problem, feature: int) -> Column:
    return problem.feature_names[feature] if problem.feature_names else feature


def as_alone(problem: Problem, cut: Cut) -> Alone:
    column = column_of(problem, cut.feature)
    name, is_complete = _name(column), cut.low < cut.high
    if cut.is_indicator:  # a level of a categorical column is named column=level
        conditions = (f"without {name}", f"with {name}") if "=" in name else (f"with {name} = 0", f"with {name} = 1")
    else:
        low, high = (repr(value).removesuffix(".0") for value in (cut.low, cut.high))
        bounds = (f"<= {low}", f">= {high}") if is_complete else (f"< {high}", f"> {low}")
        conditions = f"with {name} {bounds[0]}", f"with {name} {bounds[1]}"
    clauses = []
    for count, condition, side in ((cut.above, conditions[1], cut.upper), (cut.below, conditions[0], 1 - cut.upper)):
        if count:
            every = "both" if count == 2 else f"all {count:,}"
            subject = f"the one row {condition} is" if count == 1 else f"{every} rows {condition} are"
            clauses.append(f"{subject} of class {problem.labels[side]!r}")
    return Alone(column, cut.separation, cut.perfect, ", and ".join(clauses))


def explain(problem: Problem, finding: Finding, blame: Blame | None, alone: Sequence[Alone]) -> tuple[str, ...]:
    count, perfect = len(problem.y), len(finding.perfect)
    if finding.separation is Separation.UNDECIDED:
        return (f"Undecided: {finding.fault}.",)
    if blame is None:
        lines = [
            "Overlap: no combination of columns separates the classes, so a logistic regression has a finite estimate."
        ]
        if spare := problem.rows.shape[1] + problem.formulation.intercept - finding.rank:
            lines.append(
                f"{spare:,} of the columns {'depends' if spare == 1 else 'depend'} on the others, as in a full set of "
                "dummies. That is no separation, but the coefficients are not unique."
            )
        return tuple(lines)
    if finding.separation is Separation.COMPLETE:
        lead = f"Complete separation: all {count:,} rows are"
    else:
        lead = f"Quasi-complete separation: {perfect:,} of the {count:,} rows {'is' if perfect == 1 else 'are'}"
    lines = [f"{lead} predicted perfectly, so a logistic regression has no finite estimate."]
    columns = [column_of(problem, j) for j in blame.features.tolist()]
    names = listing(list(map(_name, columns)))
    if own := next((one for one in alone if [one.column] == columns), None):
        lines.append(f"The column to blame is {names}: {own.rule}.")
    else:
        rest = "none of them can be dropped" if blame.is_minimal else "it was not proved that all of them are needed"
        lines.append(
            f"The columns to blame are {names}: together they predict {_rows(blame.perfect)} perfectly, and {rest}."
        )
    if blame.perfect < perfect:
        lines.append(f"It takes further columns to predict the other {_rows(perfect - blame.perfect)}.")
    others = [one for one in alone if one is not own and not _is_mirror(one, own)]
    lines += [f"{_name(one.column)} separates by itself: {one.rule}." for one in others[:EXPLAINED]]
    if more := others[EXPLAINED:]:
        lines.append(f"So {'does' if len(more) == 1 else 'do'} {listing([_name(one.column) for one in more])}.")
    return tuple(lines)


def _is_mirror(one: Alone, blamed: Alone | None) -> bool:
    """Whether this level only repeats the blamed level of its column, as the second of two levels does."""
    if blamed is None or one.rows != blamed.rows or " without " not in one.rule:
        return False
    return "=" in str(blamed.column) and str(one.column).partition("=")[0] == str(blamed.column).partition("=")[0]


def _name(column: Column) -> str:
    return column if isinstance(column, str) else f"feature {column}"


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
