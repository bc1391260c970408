"""What the acquirers of all learned models share."""

from pgfs._utils.arrays import Floats
from pgfs.acquisition.acquirer import Acquirer
from pgfs.acquisition.session_json import format_1_error_cost
from pgfs.estimators.handover import Takers
from pgfs.estimators.model import Learned, Plain


class TableAcquirer(Acquirer):
    """One operating point of what `AcquisitionClassifier` learned."""

    learned: Learned | Plain
    takers: Takers

    @property
    def usual_error_cost(self) -> float:
        return self.learned.usual_error_cost or format_1_error_cost(self.costs)

    def spends(self) -> Floats:
        """Typical bills, for ever more features."""
        raise NotImplementedError
