"""Tables. Each reader makes a `Table` of typed columns, `roles` says what each column is for, and `content` turns the
feature columns into a matrix by a `Coding`.
"""
