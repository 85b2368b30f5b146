"""What must work in an environment that has nothing but the wheel and NumPy. `scripts/check-install` runs it."""

import subprocess
import sys

import numpy as np
import septum

for workflow, parameters, table in (("clue", {"dc": 3, "rhoc": 20}, "points"), ("tracker", {"field": 2}, "tracks")):
    subprocess.run(["septum", "generate", workflow, "-o", f"{workflow}.npy"], check=True)
    columns = septum.run(workflow, np.load(f"{workflow}.npy"), parameters)[table]
    assert all(len(column) > 100 for column in columns.values())
assert septum.CLUE(dc=1, rhoc=1.2).fit_predict([[0], [0.1], [9]]).tolist() == [0, 0, -1]

values = np.ones(3, "f4")
septum.compile("KERNEL(twice, INOUT(f32, x)) { FOR_EACH(i, LEN(x)) x[i] *= 2.0f; }").twice(values)
assert values.tolist() == [2, 2, 2]

with open("events.root", "wb") as file:
    file.write(b"root\0")
for extra, call in (("root", lambda: septum.run("clue", "events.root", dc=1, rhoc=1)), ("dask", lambda: septum.dask)):
    try:
        call()
    except septum.Error as error:
        assert f"septum[{extra}]" in str(error), error
    else:
        sys.exit(f"the extra `{extra}` seems to be installed")
