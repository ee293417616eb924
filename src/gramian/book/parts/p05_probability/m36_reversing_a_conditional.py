import numpy as np

from gramian import probability as pr
from gramian.book.drawing import Array, Drawing, Sketch, Slider, Toggle, figure

PEOPLE = 1000
SHUFFLED = np.random.default_rng(3).permutation(PEOPLE)


def _seats(places: Array, across: int) -> Array:
    return np.column_stack([places % across, -(places // across)])


@figure(
    prevalence=Slider("Prevalence", 0.001, 0.5, 0.02, log=True),
    sensitivity=Slider("Sensitivity", 0, 1, 0.9, step=0.01),
    specificity=Slider("Specificity", 0.5, 1, 0.93, step=0.005),
    twice=Toggle("Test twice"),
)
def population(prevalence: float, sensitivity: float, specificity: float, twice: bool) -> Drawing:
    accuracy = [[sensitivity, 1 - sensitivity], [1 - specificity, specificity]]
    joint = pr.Table([prevalence, 1 - prevalence], ill=[True, False])
    seen = dict.fromkeys(("first", "second")[: 1 + twice], "+")
    for test in seen:
        joint = joint.extend(test, "+-", accuracy, given="ill")
    ill = round(PEOPLE * prevalence)
    caught, alarms = (round(PEOPLE * joint.probability(None, ill=v, **seen)) for v in (True, False))

    town = Sketch((-1, 40), (-25, 1), "A thousand people")
    found, missed, false, cleared = np.split(_seats(SHUFFLED, 40), [caught, ill, ill + alarms])
    town.points(cleared, 5, color="faint")
    town.points(found, 9, color="blue", legend="ill, positive")
    town.points(missed, 7, "ring", color="blue", legend="ill, missed")
    town.points(false, 8, "square", color="orange", legend="well, positive")

    across = max(10, int(np.ceil(np.sqrt(caught + alarms))))
    room = Sketch((-1, across), (-across, 1), "Positive both times" if twice else "The positives")
    seats = _seats(np.arange(caught + alarms), across)
    room.points(seats[:caught], 160 / across, color="blue")
    room.points(seats[caught:], 140 / across, "square", color="orange")

    if not joint.probability(None, **seen):
        caption = "Nobody ever tests positive. The evidence is zero, and there is no posterior."
        return Drawing(town, room, caption=caption, alert=True)
    posterior = joint.given(None, **seen).probability(ill=True)
    caption = (
        f"About {caught} of {caught + alarms} positives are ill. The chance goes from "
        f"{prevalence:.1%} to **{posterior:.1%}**."
    )
    useless = abs(sensitivity + specificity - 1) < 1e-9
    if useless:
        caption = "The ill and the well test positive equally often, so the posterior is the prior."
    return Drawing(town, room, caption=caption, alert=useless)
