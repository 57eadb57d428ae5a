"""What a column's name says of its role."""

import re

LABEL_NAMES = ("label", "class", "target", "labels")

# What pandas, R, Polars and Spark call a saved index.
_INDEX = re.compile(r"_?id|unnamed: 0.*|__index_level_\d+__|\.\.\.1")
# The word ID at either end of a name: patient_id, PatientID, PassengerId, ID number.
_ID = re.compile(r"(?i:(.*[ _.-])?(uu|gu)?id|id[ _.-].*)|.*[a-z0-9](ID|Id)|(ID|id)[A-Z][a-z].*")
_CLASS_ID = re.compile(r"(label|class|target|category)[ _.-]?id")
_THINGS = (
    "patient|subject|subj|sample|specimen|case|record|serial|customer|cust|client|user|participant|respondent|person"
    "|student|employee|emp|member|account|order|invoice|transaction|passenger"
)
# What numbers a thing that may have several rows: patient_no, userid, Sample code number.
_THING_NUMBER = re.compile(rf"({_THINGS}) ?[_.]?(id|#|no\.?|nr|(code )?number)|patient|participant|uid|mrn|id ?#")
_ROW_NUMBER = re.compile(
    r"index|idx|level_0|row[ _.]?(names?|number|num|nr|no\.?|id)?|#|no\.?|nr\.?"
    r"|(.*[ _.])?identifier|s/n|s[lr]?[ _.]+no\.?|seqn|[ep]id"
)


def names_index(name: str) -> bool:
    return _INDEX.fullmatch(name.lower()) is not None


def names_id(name: str) -> bool:
    return _ID.fullmatch(name) is not None and not _CLASS_ID.fullmatch(name.lower())


def may_name_row_number(name: str) -> bool:
    """Whether the name is one for row numbers that a measurement could have too."""
    return _ROW_NUMBER.fullmatch(name.lower()) is not None or may_name_thing(name)


def may_name_thing(name: str) -> bool:
    """Whether the name is one for the number of a patient, an order or the like, which may have several rows."""
    return _THING_NUMBER.fullmatch(name.lower()) is not None
