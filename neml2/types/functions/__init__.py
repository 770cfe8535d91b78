"""The mathematical functions, by topic."""

__all__: list[str] = []
