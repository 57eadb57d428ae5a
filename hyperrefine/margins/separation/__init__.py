"""Complete separation, quasi-complete separation or overlap, and the columns to blame."""
