"""The model file: NumPy's .npz, with arrays of numbers and one JSON text. It holds no pickle."""

import json
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from attrs.validators import deep_iterable, instance_of, optional

from metaopt import Array, UsageError
from metaopt.toolkit import check_integer, replacing
from metaopt_problems.fnn.activations import ACTIVATIONS
from metaopt_problems.fnn.model import Classes, Head, Model, Numbers, Scaling
from metaopt_problems.fnn.network import Network, count_parameters
from metaopt_problems.fnn.tabular.features import Feature, NumberFeature, TextFeature
from metaopt_problems.fnn.tabular.log_scale import LogScale

FORMAT, VERSION = "metaopt-network", 3
MAX_BYTES = 2**28  # unpacked; the largest network that can be trained takes 8 MB

_TEXTS: Any = deep_iterable(instance_of(str), instance_of(list))
_KINDS: dict[str, type[Feature]] = {"number": NumberFeature, "text": TextFeature}


@attrs.frozen(eq=False)
class TableModel:
    """A network with the preprocessing of its table."""

    label: str = attrs.field(validator=instance_of(str))
    classes: list[str] | None = attrs.field(validator=optional(_TEXTS))
    missing: list[str] = attrs.field(validator=_TEXTS)  # the user's own spellings of a missing cell
    features: list[Feature]
    model: Model
    places: int = attrs.field(validator=instance_of(int))  # the columns of a training file without a header, else 0
    log_scale: LogScale | None  # on which the network predicts the label, if it is not the label's own


def save(trained: TableModel, path: Path) -> None:
    model, head = trained.model, trained.model.head
    kinds = {kind: name for name, kind in _KINDS.items()}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "label": trained.label,
        "classes": trained.classes,
        "missing": trained.missing,
        "places": trained.places,
        "log_scale": None if trained.log_scale is None else attrs.asdict(trained.log_scale),
        "features": [{"kind": kinds[type(feature)], **attrs.asdict(feature)} for feature in trained.features],
        "hidden": model.network.sizes[1:-1],
        "activation": model.network.activation,
        "output": "linear" if isinstance(head, Numbers) else "logistic" if head.logistic else "softmax",
    }
    arrays: dict[str, Any] = {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "weights": model.weights,
        "input_scaling": np.array([model.scaling.mean, model.scaling.scale]),
    }
    if isinstance(head, Numbers):
        arrays["output_scaling"] = np.array([head.scaling.mean, head.scaling.scale])
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)


def load(path: Path) -> TableModel:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            assert arrays.zip is not None
            if sum(entry.file_size for entry in arrays.zip.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_BYTES // 2**20} MiB")
            header = json.loads(arrays["header"].tobytes()) if "header" in arrays else {}
            if header.get("format") != FORMAT:
                raise ValueError("it has no header of that format")
            version = check_integer("its version", header["version"], at_least=1)
            if version <= VERSION:
                return _build(header, arrays)
    except Exception as error:  # zipfile, zlib, NumPy and json each fail in ways of their own
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error.args[0] if error.args else error)
        cause = error.strerror if isinstance(error, OSError) and error.strerror else cause
        raise UsageError(f"{path} is damaged, or is not a model saved by metaopt train: {cause[:200]}") from None
    raise UsageError(f"{path} has model format {version}, and this release reads up to {VERSION}; upgrade metaopt")


def _build(header: dict[str, Any], arrays: Any) -> TableModel:
    features = [_KINDS[fields.pop("kind")](**fields) for fields in header["features"]]
    classes, output = header["classes"], header["output"]
    if header["activation"] not in ACTIVATIONS or output not in (["softmax", "logistic"] if classes else ["linear"]):
        raise ValueError("its activation or output is unknown")
    head: Head = (
        Classes((len(classes),), output == "logistic") if classes else Numbers(_scaling(arrays, "output_scaling", 1))
    )
    inputs = sum(feature.width for feature in features)
    sizes = [check_integer("a layer's size", units, at_least=1) for units in (inputs, *header["hidden"])]
    sizes.append(len(classes) if classes else 1)
    weights = _array(arrays, "weights", count_parameters(sizes))
    model = Model(_scaling(arrays, "input_scaling", inputs), Network(sizes, header["activation"]), weights, head)
    log_scale = header.get("log_scale")
    return TableModel(
        label=header["label"],
        classes=classes or None,
        missing=header["missing"],
        features=features,
        model=model,
        places=header.get("places", 0),
        log_scale=None if log_scale is None else LogScale(**log_scale),
    )


def _array(arrays: Any, name: str, *shape: int) -> Array:
    array: Array = arrays[name]
    if array.shape != shape or array.dtype.kind != "f" or not np.isfinite(array).all():
        raise ValueError(f"{name} should be finite numbers of shape {shape}")
    return array.astype(np.float64)


def _scaling(arrays: Any, name: str, columns: int) -> Scaling:
    mean, scale = _array(arrays, name, 2, columns)
    if not (scale > 0).all():
        raise ValueError(f"{name} has a scale that is not above 0")
    return Scaling(mean, scale)
