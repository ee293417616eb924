"""The ways of choosing the next point."""
