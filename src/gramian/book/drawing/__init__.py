"""What a figure is made of: controls go in, and a `Drawing` of panels comes out."""

from gramian.book.drawing.camera import Camera
from gramian.book.drawing.controls import Choice, Handle, Matrix, Points, Slider, Time, Toggle
from gramian.book.drawing.figure import Drawing, Figure, Notes, figure
from gramian.book.drawing.motion import between, phase
from gramian.book.drawing.numbers import number, tex
from gramian.book.drawing.panel import Panel, Plane, Sketch
from gramian.book.drawing.style import SERIES, blend
from gramian.core.arrays import Array

__all__ = [
    "SERIES", "Array", "Camera", "Choice", "Drawing", "Figure", "Handle", "Matrix", "Notes",
    "Panel", "Plane", "Points", "Sketch", "Slider", "Time", "Toggle", "between", "blend", "figure",
    "number", "phase", "tex",
]  # fmt: skip
