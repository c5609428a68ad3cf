"""The registry of the kinds of stage. Importing it loads no engine."""

from normdsl.audit.kind import CheckKind
from normdsl.cohort.kind import CohortKind
from normdsl.field.kind import FieldKind
from normdsl.induction.kind import InductionKind
from normdsl.learning.kind import LearnKind
from normdsl.runner.stage_kind import StageKinds
from normdsl.sharing.kind import SharingKind

KINDS: StageKinds = {
    kind.name: kind
    for kind in (
        CheckKind(),
        InductionKind(),
        SharingKind(),
        FieldKind(),
        CohortKind(),
        LearnKind(),
    )
}
