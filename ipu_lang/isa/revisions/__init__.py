"""One instruction table per revision, and the behaviour that they share."""
