"""The one error of automatic differentiation."""


class NotDifferentiableError(TypeError):
    """An operation has no derivative rule, or would silently drop a derivative."""


def refuse_options(name: str, **options: object) -> None:
    """Raise for the first of a NumPy function's options that is set."""
    for option, value in options.items():
        if value is not None:
            raise NotDifferentiableError(f"{name} is not differentiable with `{option}=`.")
