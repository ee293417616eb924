import numpy as np

from gramian import PCA, linalg
from gramian.book.drawing import (
    Drawing,
    Notes,
    Plane,
    Slider,
    Time,
    between,
    figure,
    number,
    phase,
    tex,
)
from gramian.book.parts.p09_principal_components.clouds import ROUND, standardised

ROWS = len(ROUND)
KIND = np.arange(ROWS) % 2 == 0
TWO_KINDS = standardised(np.column_stack([ROUND[:, 0], 2 * KIND + 0.3 * ROUND[:, 1]]))
STAGES = (
    ("The data", "The columns are correlated, and the mean is away from the origin."),
    ("Centre", "Subtracting the mean moves the cloud, and leaves its covariance as it was."),
    ("Rotate", "On the principal axes, the scores are uncorrelated. The total variance is kept."),
    ("Rescale", "Each score is divided by its deviation, which makes the covariance the identity."),
)


@figure(t=Time(12), thin=Slider("Thickness of the cloud", 0, 1, 0.35, step=0.05))
def whiten(t: float, thin: float) -> Drawing:
    X = TWO_KINDS * [1.6, thin] @ linalg.rotation(np.radians(35)).T + [1.6, 0.9]
    model = PCA(whiten=True).fit(X)
    white = model.transform(X) * np.sqrt(ROWS / (ROWS - 1))  # for the divisor N
    angle = np.arctan2(*model.components_[0, ::-1])

    starts = np.array([0.1, 0.36, 0.62])
    centred, turned, scaled = phase(t, starts, starts + 0.18)
    P = between((X - centred * model.mean_) @ linalg.rotation(turned * angle), white, scaled)
    mean, S = P.mean(axis=0), np.cov(P.T, bias=True)
    stage = int(np.sum(t > starts))
    title, caption = STAGES[stage]

    plane = Plane((-5.5, 5.5), (-3.3, 4), title)
    axes = linalg.rotation((1 - turned) * angle)
    axes *= np.sqrt(np.maximum(np.diag(axes.T @ S @ axes), 0))
    plane.ellipse(mean, 2 * axes, color="green", fill=0.07)
    plane.points(P[KIND], 7, color="blue")
    plane.points(P[~KIND], 7, "square", color="orange")
    plane.arrow(mean + 2 * axes.T, mean, color="green", width=2)

    shares = ", ".join(f"{share:.1%}" for share in model.explained_variance_ratio_)
    where = f"$({number(mean[0])}, {number(mean[1])})$"
    lines = ("# Mean", where, "# Covariance", f"${tex(S)}$", "# Original shares", shares)
    flat = thin == 0 and stage == 3
    if flat:
        caption = "The second variance is zero. No stretch can make that 1, so its scores stay 0."
    return Drawing(plane, Notes(*lines, narrow=True), caption=caption, alert=flat)
