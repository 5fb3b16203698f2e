"""Readers for the NIST Statistical Reference Datasets."""

import re
from dataclasses import dataclass

import numpy as np

NONLINEAR = [
    "Bennett5",
    "BoxBOD",
    "Chwirut1",
    "Chwirut2",
    "DanWood",
    "ENSO",
    "Eckerle4",
    "Gauss1",
    "Gauss2",
    "Gauss3",
    "Hahn1",
    "Kirby2",
    "Lanczos1",
    "Lanczos2",
    "Lanczos3",
    "MGH09",
    "MGH10",
    "MGH17",
    "Misra1a",
    "Misra1b",
    "Misra1c",
    "Misra1d",
    "Nelson",
    "Rat42",
    "Rat43",
    "Roszman1",
    "Thurber",
]
LINEAR = [
    "Filip",
    "Longley",
    "NoInt1",
    "NoInt2",
    "Norris",
    "Pontius",
    "Wampler1",
    "Wampler2",
    "Wampler3",
    "Wampler4",
    "Wampler5",
]


@dataclass
class Reference:
    model: str
    x: dict
    y: np.ndarray
    starts: list
    params: np.ndarray
    stderr: np.ndarray


def _table(text):
    first, last = map(int, re.search(r"Data\s+\(lines\s+(\d+) to\s+(\d+)", text).groups())
    y, *inputs = np.loadtxt(text.splitlines()[first - 1 : last]).T
    names = ["x"] if len(inputs) == 1 else [f"x{k + 1}" for k in range(len(inputs))]
    return dict(zip(names, inputs, strict=True)), y


def nonlinear(data, name):
    text = (data / "nist" / "nonlinear" / f"{name}.dat").read_text()
    left, right = re.search(r"^\s+(y|log\[y\])\s+=(.*?)\+\s+e\s*$", text, re.M | re.S).groups()
    rows = re.findall(r"^\s+b\d+\s+=(.*)$", text, re.M)
    *starts, params, stderr = np.loadtxt(rows).T
    x, y = _table(text)
    model = " ".join(right.replace("[", "(").replace("]", ")").split())
    return Reference(model, x, y if left == "y" else np.log(y), starts, params, stderr)


def linear(data, name):
    text = (data / "nist" / "linear" / f"{name}.dat").read_text()
    rows = re.findall(r"^\s+B(\d+)\s+(\S+)\s+(\S+)\s*$", text, re.M)
    powers, params, stderr = np.array(rows, float).T
    x, y = _table(text)
    terms = [f"b{k}*x{k}" if k and len(x) > 1 else f"b{k}*x^{k}" for k in powers.astype(int)]
    return Reference(" + ".join(terms).replace("b0*x^0", "b0"), x, y, [], params, stderr)


def digits(value, certified):
    """The least number of correct significant digits."""
    error = np.abs(value - certified) / np.where(certified == 0, 1.0, np.abs(certified))
    return float(-np.log10(max(error.max(), 1e-16)))
