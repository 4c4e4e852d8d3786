"""Each module lists the cases of one suite."""
