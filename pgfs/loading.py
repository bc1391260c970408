"""A saved file becomes its model."""

from typing import Any

from pgfs.errors import FormatError, TooLargeError
from pgfs.estimators.classifier import AcquisitionClassifier
from pgfs.estimators.model import Learned
from pgfs.estimators.regressor import AcquisitionRegressor
from pgfs.estimators.saving import read_model
from pgfs.estimators.validation import check_planner
from pgfs.io.container import read_container
from pgfs.io.files import FilePath, naming

_KINDS: dict[str, Any] = {kind.__name__: kind for kind in (AcquisitionClassifier, AcquisitionRegressor)}
# What our constructors, NumPy and pandas raise when given the wrong parts.
_MISFITS = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    AssertionError,
    RecursionError,
)


def load(path: FilePath) -> Any:
    """Open a model that `save` wrote. Nothing in the file is run.

    Parameters
    ----------
    path : str or Path
        The file.

    Returns
    -------
    AcquisitionClassifier or AcquisitionRegressor
        The fitted model.

    Raises
    ------
    FormatError
        If the file is damaged, or is from a newer release.
    TooLargeError
        If it is past a limit.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> model = AcquisitionClassifier().fit([["red"], ["blue"]] * 20, ["stop", "go"] * 20)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(path := pathlib.Path(folder, "lights.pgfs"))
    ...     load(path).acquire(["red"]).decision
    'stop'
    """
    header, arrays = read_container(path)
    with naming(path):
        if (kind := _KINDS.get(str(header.get("kind")))) is None:
            raise FormatError(f"This pgfs cannot load a model of kind {header.get('kind')!r}. Upgrade pgfs.")
        try:
            settings, learned, named = read_model(header, arrays)
            if (kind is AcquisitionRegressor) != (
                isinstance(learned, Learned) and len(learned.scale.centres) > 0
            ):
                raise FormatError("its target is of another kind")
            model = kind(**settings)._adopt(learned, named)
            check_planner(model.acquirer_)
        except TooLargeError:
            raise
        except _MISFITS as error:
            raise FormatError(
                f"The file does not describe a model ({type(error).__name__}: {error})."
            ) from None
    return model
