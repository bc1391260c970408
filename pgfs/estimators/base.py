"""What the acquirers of all learned models share."""

from pgfs._utils.arrays import Floats
from pgfs.acquisition.acquirer import Acquirer
from pgfs.estimators.handover import Takers
from pgfs.estimators.model import Learned, Plain


class TableAcquirer(Acquirer):
    """One operating point of what `AcquisitionClassifier` learned."""

    learned: Learned | Plain
    takers: Takers

    @property
    def usual_error_cost(self) -> float:
        return self.learned.usual_error_cost or super().usual_error_cost

    @property
    def losses(self) -> Floats:
        """By truth and decision, at the stated error cost, which a mean budget may scale in the rules."""
        return self._first_rules().losses

    def spends(self) -> Floats:
        """Typical bills, for ever more features."""
        raise NotImplementedError
