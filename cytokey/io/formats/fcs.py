"""Flow and mass cytometry files. Each event is taken for a cell."""

import re
import struct
import warnings
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

from cytokey.errors import DataError, needing_extra
from cytokey.io.formats.cell_table import antibody_data, is_measurement, targets_of

_INSTRUMENT = re.compile(
    r"(FSC?|SSC?)(?![A-Z]).*|CENTER|OFFSET|RESIDUAL|AMPLITUDE|DOUBLET|HDR-.+|.+-[HW]", re.IGNORECASE
)
_SPILLOVER = ("spillover", "spill")


def read_fcs(path: Path) -> ad.AnnData:
    """Channels are named by their stain ($PnS), or else by their detector ($PnN). Time and scatter go to `obs`."""
    with needing_extra("fcs", f"{path}: FCS files need FlowIO", DataError):
        import flowio
    try:
        # Some instruments, such as Miltenyi's, give the end of the data one byte too late.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            flow = flowio.FlowData(file, ignore_offset_error=True)
        events = pd.DataFrame(flow.as_array(), columns=flow.pnn_labels)
    except flowio.exceptions.MultipleDataSetsError:
        raise DataError(f"{path} holds several data sets. Export each as an FCS file of its own.") from None
    except (flowio.exceptions.FlowIOException, ValueError, LookupError, EOFError, OSError, struct.error) as error:
        raise DataError(
            f"{path} cannot be read as an FCS file ({str(error).replace(str(path), 'it')[:160]}). Export it again."
        ) from None
    if written := next((flow.text[key] for key in _SPILLOVER if key in flow.text), ""):
        _compensate(events, written, path)
    stains = [stain.strip() or name for name, stain in zip(flow.pnn_labels, flow.pns_labels, strict=True)]
    stain_of = dict(zip(flow.pnn_labels, stains, strict=True))
    is_channel = np.array([not (_is_of_instrument(name, stain_of) or is_measurement(name)) for name in events])
    if not is_channel.any() or not len(events):
        raise DataError(f"{path} has no events, or only time and scatter. Export it again with the stained channels.")
    kept = pd.Series(stains, events.columns)[is_channel]
    targets = targets_of(kept.mask(kept.duplicated(keep=False), kept + " " + kept.index).tolist())
    values = events.loc[:, is_channel].astype(np.float32).set_axis(targets, axis=1).rename(index=str)
    return antibody_data(values, events.loc[:, ~is_channel], path)


def _is_of_instrument(name: str, stain_of: dict[str, str]) -> bool:
    """Of a pulse, the area is the measurement. The height is, where the area was not kept or was given no stain."""
    detector, area, height = name[:-2], f"{name[:-2]}-A", f"{name[:-2]}-H"
    if name not in (area, height) or _INSTRUMENT.fullmatch(detector):
        return bool(_INSTRUMENT.fullmatch(name))
    is_by_height = area not in stain_of or (stain_of[area] == area and stain_of.get(height, height) != height)
    return name != (height if is_by_height else area)


def _compensate(events: pd.DataFrame, written: str, path: Path) -> None:
    """By the standard, a file with a matrix holds its events as they were before compensation."""
    size, *rest = (part.strip() for part in written.split(","))
    try:
        names, spillover = rest[: int(size)], np.array(rest[int(size) :], float).reshape(int(size), int(size))
        events[names] = np.linalg.solve(spillover.T, events[names].to_numpy().T).T
    except (ValueError, KeyError):
        message = f"{path}: its spill-over matrix does not fit its channels, so the values are used as they are."
        warnings.warn(message, stacklevel=2)
