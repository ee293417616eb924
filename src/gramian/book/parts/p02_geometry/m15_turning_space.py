import numpy as np
from scipy.spatial.transform import Rotation

from gramian import linalg
from gramian.book.drawing import Camera, Drawing, Notes, Sketch, Slider, figure, number, tex
from gramian.book.parts.props import LETTER_F

CAMERA = Camera(50, 24)
SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
LETTER = 0.65 * (LETTER_F - [0.66, 1])
CIRCLE = linalg.unit_ball(2, 96)[np.arange(97) % 96]
# Each ring's name, colour and radius, the axis of its axle, and the other axis in its plane.
RINGS = (("yaw", "blue", 2.3, 2, 1), ("pitch", "orange", 1.9, 1, 0), ("roll", "green", 1.5, 0, 2))


@figure(
    yaw=Slider("Yaw", -180, 180, 5, step=5),
    pitch=Slider("Pitch", -90, 90, 25, step=5),
    roll=Slider("Roll", -180, 180, -20, step=5),
)
def gimbals(yaw: int, pitch: int, roll: int) -> Drawing:
    angles = np.radians([yaw, pitch, roll])
    stages = Rotation.from_euler("ZYX", np.tri(3) * angles)
    turn, R = stages[2], stages[2].as_matrix()
    locked = linalg.gimbal_locked("ZYX", angles)
    space = Sketch((-3.7, 3.7), (-2.9, 3.1), camera=CAMERA)

    def rings(front: bool) -> None:
        for (name, color, radius, axle, other), M in zip(RINGS, stages.as_matrix(), strict=True):
            ring = radius * CIRCLE @ M.T[[axle, other]]
            shown = (CAMERA.depth(ring) > -0.15) | (not front)
            ring[~shown] = np.nan
            space.path(ring, color=color, width=4 if front else 3, opacity=1 if front else 0.3)
            for end in (M[:, axle], -M[:, axle]):
                if (CAMERA.depth(end) > 0) == front:
                    space.segments(0.7 * end, 2.9 * end, color=color, width=1.2, dash=True)
                    space.segments(radius * end, (radius + 0.4) * end, color=color, width=8)
            if front:
                space.label(2.9 * M[:, axle], name, color, CAMERA.project(M[:, axle]) + 1e-9)

    rings(front=False)
    for k, sign in np.ndindex(3, 2):
        side = 1 - 2 * sign
        normal, plane = side * R[:, k], R.T[[(k + 1) % 3, (k + 2) % 3]] * [[side], [1]]
        if (facing := CAMERA.depth(normal)) > 0:
            face = 0.7 * (normal + SQUARE @ plane)
            space.polygon(face, color="paper", fill=1, width=0)
            space.polygon(face, color="ink", fill=0.22 - 0.2 * float(facing))
            if k == 0:
                mark = 0.7 * (normal + LETTER @ plane)
                space.polygon(mark, color="ink", fill=0.8 if side > 0 else 0.1, width=1)
    rings(front=True)

    vector = turn.as_rotvec(degrees=True)
    angle = np.linalg.norm(vector)
    axis = ", ".join(number(x) for x in vector / (angle or 1))
    quaternion = ", ".join(number(x) for x in turn.as_quat(canonical=True, scalar_first=True))
    notes = Notes(
        *("# Matrix", f"${tex(R)}$", "# Axis and angle"),
        f"{angle:.0f}° about $({axis})$" if angle else "No turn, about any axis",
        *("# Quaternion", f"$({quaternion})$"),
    )
    caption = (
        f"The yaw and roll axles are {90 - abs(pitch)}° apart: three independent ways to turn."
    )
    if locked:
        which = "minus" if pitch > 0 else "plus"
        caption = f"Gimbal lock. Two axles coincide, and only yaw {which} roll matters."
    return Drawing(space, notes, caption=caption, alert=locked)
