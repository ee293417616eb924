"""Components for flags and for counts."""
