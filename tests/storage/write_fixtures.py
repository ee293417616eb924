"""Write a file in the current format for each example, with its answers at the time.

    python -m tests.storage.write_fixtures

Files that exist are kept: every later release must open them. Before the format's first release,
delete its folder to start afresh.
"""

import json
from pathlib import Path

import gramian
from gramian.storage.archive import FORMAT
from tests.storage.examples import EXAMPLES, answers

if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format_{FORMAT}")
    folder.mkdir(exist_ok=True)
    for name, make in EXAMPLES.items():
        if not (path := folder / f"{name}.gramian").exists():
            model = make()
            found = {method: values.tolist() for method, values in answers(name, model).items()}
            gramian.save(model, path)
            path.with_suffix(".json").write_text(json.dumps(found) + "\n", "utf-8")
