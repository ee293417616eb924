import dataclasses
import json

import numpy as np
import pytest

from gramian import Certificate


@pytest.mark.parametrize(("value", "ok"), [(0.1, True), (0.2, False), (np.nan, False)])
def test_only_a_value_within_the_tolerance_is_ok(value, ok):
    certificate = Certificate("gap", value, 0.1, "Try again.")
    assert certificate.ok is bool(certificate) is ok
    assert ("Try again." in str(certificate)) is not ok


def test_it_is_frozen_and_plain():
    certificate = Certificate("gap", np.float32(0), np.float64(1), details={"rank": np.int64(2)})
    assert json.loads(json.dumps(certificate.as_dict()))["details"] == {"rank": 2}
    with pytest.raises(dataclasses.FrozenInstanceError):
        certificate.value = 2
