"""A saved file becomes its model."""

from pgfs.errors import FormatError, TooLargeError
from pgfs.estimators.classifier import AcquisitionClassifier
from pgfs.estimators.saving import KIND, read_classifier
from pgfs.estimators.soundness import check_planner
from pgfs.io.container import read_container
from pgfs.io.files import FilePath, naming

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


def load(path: FilePath) -> AcquisitionClassifier:
    """The model that `save` wrote. Nothing in the file is run. A damaged or newer file is a `FormatError`.

    >>> import pathlib, tempfile
    >>> model = AcquisitionClassifier().fit([["red"], ["blue"]] * 20, ["stop", "go"] * 20)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(path := pathlib.Path(folder, "lights.pgfs"))
    ...     load(path).acquire(["red"]).decision
    'stop'
    """
    header, arrays = read_container(path)
    with naming(path):
        if header.get("kind") != KIND:
            raise FormatError(f"This pgfs cannot load a model of kind {header.get('kind')!r}. Upgrade pgfs.")
        try:
            settings, learned, named = read_classifier(header, arrays)
            model = AcquisitionClassifier(**settings)._adopt(learned, named)
            check_planner(model.acquirer_)
        except TooLargeError:
            raise
        except _MISFITS as error:
            raise FormatError(
                f"The file does not describe a model ({type(error).__name__}: {error})."
            ) from None
    return model
