"""The small networks that weigh named figures. `tools/fitting.py` fits them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shingle.arrays import Doubles


@dataclass(frozen=True)
class Network:
    """One hidden layer. The last row of each matrix is its bias."""

    names: list[str]
    hidden: Doubles
    output: Doubles

    def __call__(self, figures: Mapping[str, float]) -> Doubles:
        row = np.array([figures[name] for name in self.names])
        hidden = np.tanh(row @ self.hidden[:-1] + self.hidden[-1])
        return np.asarray(hidden @ self.output[:-1] + self.output[-1])

    @classmethod
    def read(cls, file: Path) -> "Network":
        stored = json.loads(file.read_text())
        return cls(stored["names"], np.array(stored["hidden"]), np.array(stored["output"]))

    def write(self, file: Path) -> None:
        hidden, output = (matrix.round(4).tolist() for matrix in (self.hidden, self.output))
        stored = {"names": self.names, "hidden": hidden, "output": output}
        file.write_text(json.dumps(stored) + "\n")
