"""Keep large arrays unchanged while a tape refers to them, without the cost of a copy."""

import threading

import numpy as np

from gramian.autodiff.errors import NotDifferentiableError

CHANGED = (
    "A large array was written to after the derivative came to depend on it. "
    "Use a copy in the earlier expression, or write to a new array."
)
_SUMS = 2039  # a prime, so that exchanged rows or columns do not fall in the same sums

_mutex = threading.Lock()
# id -> (array, number of holders). An owner of memory always precedes its views.
_held: dict[int, tuple[np.ndarray, int]] = {}


def _checksum(array: np.ndarray) -> bytes:
    """Interleaved sums of all the bits, at the speed of memory, and the bytes left over."""
    data = np.ascontiguousarray(array.ravel("K")).view(np.uint8)
    whole = len(data) - len(data) % (8 * _SUMS)
    words = data[:whole].view(np.uint64).reshape(-1, _SUMS)
    return words.sum(axis=0).tobytes() + data[whole:].tobytes()


class Lock:
    """Makes an array and the owner of its memory read-only until `release`.

    A view made earlier stays writable, so `check` also compares a checksum.
    """

    def __init__(self, array: np.ndarray) -> None:
        self.array, self.checksum = array, _checksum(array)
        family = [array.base, array] if isinstance(array.base, np.ndarray) else [array]
        with _mutex:
            self.keys = []
            for member in family:
                if member.flags.writeable or id(member) in _held:
                    _held[id(member)] = member, _held.get(id(member), (member, 0))[1] + 1
                    member.flags.writeable = False
                    self.keys.append(id(member))

    @staticmethod
    def fits(array: np.ndarray) -> bool:
        """Whether NumPy owns the memory, and will let the array be made writable again."""
        owner = array if array.base is None else array.base
        if not (isinstance(owner, np.ndarray) and owner.flags.owndata):
            return not array.flags.writeable
        return owner.flags.writeable or id(owner) in _held or not array.flags.writeable

    def check(self) -> None:
        if _checksum(self.array) != self.checksum:
            raise NotDifferentiableError(CHANGED)

    def release(self) -> None:
        with _mutex:
            for key in self.keys:
                _held[key] = _held[key][0], _held[key][1] - 1
            for key, (member, holders) in list(_held.items()):
                if not holders and id(member.base) not in _held:
                    member.flags.writeable = True
                    del _held[key]
