"""The faults: what happens, and what people do about it. None says what should come of it."""

from dataclasses import dataclass, replace

from .knowledge import AT_FIRST, LIFECYCLE, RETAINED, THREAD_ARCHIVED, Knowledge, Rule
from .producers import CORP, VENDOR_A, VENDOR_B, VENDOR_C
from .traffic import USUAL, VERSION_2, Kind


@dataclass(frozen=True)
class Fault:
    name: str
    title: str
    is_evolution: bool = False
    is_bad_file: bool = False
    """A wrong table or snapshot is served."""
    earlier: Knowledge | None = None
    """What was published before `start`."""
    start: Knowledge = AT_FIRST
    traffic: tuple[Kind, ...] = ()
    """Events that begin with the fault, and go on after the mend."""
    published: Knowledge | None = None
    """What the owners publish as the fault begins."""
    forged: Knowledge | None = None
    """What someone without the owners' key puts where the files are served."""
    cache: str | None = None
    """`stuck` passes no new release on, and `rolls-back` serves the earlier one again."""
    offline: str | None = None
    learned: Knowledge | None = None
    """What the owners publish to mend it."""
    wrong_rule: str | None = None
    """The mapping that the owners would name to `repair`."""

    varies: str | None = None
    """The fault that this one repeats, with the same events, under D alone. The rest tells the two apart."""
    is_noticed_late: bool = False
    """The mend begins only after the probation has ended."""
    is_heartbeat_apart: bool = False
    """The heartbeat does not go through the cache."""
    is_heartbeat_still_fresh: bool = False
    """The events come before the last heartbeat that the cache has passed on is too old."""

    @property
    def is_too_late(self) -> bool:
        return self.is_noticed_late or self.is_heartbeat_still_fresh


def with_version_3(knowledge: Knowledge, *rules: Rule) -> Knowledge:
    return knowledge.adding(*(replace(rule, versions=(1, 2, 3)) for rule in rules))


def renamed(label: str) -> str:
    return label.replace("vendorA", "acme")


B_ARCHIVED = AT_FIRST.rule("b-archived")
ONLY_FOR = (*VERSION_2, "onlyFor")
TRASHED = Kind(VENDOR_A, "vendorA.thread.trashed", "trashed")
TRASH_IS_DELETED = AT_FIRST.adding(Rule("a-trashed", VENDOR_A, TRASHED.label, "deleted"))
TRASH_IS_IGNORED = AT_FIRST.adding(Rule("a-trashed", VENDOR_A, TRASHED.label, None))
ARCHIVED_IS_DELETED = AT_FIRST.adding(Rule("a-archived", VENDOR_A, THREAD_ARCHIVED, "deleted"))

NO_FAULT = Fault("none", "No fault")
SIGNED_MISTAKE = Fault(
    "signed-mistake",
    "Wrong mapping, properly signed",
    is_bad_file=True,
    published=ARCHIVED_IS_DELETED,
    learned=AT_FIRST,
    wrong_rule="a-archived",
)
CACHE_STUCK = Fault(
    "cache-stuck",
    "Old registry cache, stuck",
    start=TRASH_IS_DELETED,
    traffic=(TRASHED,),
    published=TRASH_IS_IGNORED,
    cache="stuck",
    is_bad_file=True,
    wrong_rule="a-trashed",
)
NEW_PRODUCER = Fault(
    "new-producer",
    "New producer",
    traffic=(Kind(VENDOR_C, "vendorC.room.shelved", "archived"), Kind(VENDOR_C, "vendorC.room.purged", "deleted")),
    learned=AT_FIRST.adding(
        Rule("c-archived", VENDOR_C, "vendorC.room.shelved", "archived"),
        Rule("c-deleted", VENDOR_C, "vendorC.room.purged", "deleted"),
    ),
)
FAULTS = (
    NO_FAULT,
    Fault(
        "broken-payload",
        "Broken payload",
        traffic=tuple(replace(kind, meaning="nothing", is_cut_short=True) for kind in USUAL),
    ),
    Fault(
        "harmless-schema",
        "New schema version, harmless",
        is_evolution=True,
        traffic=tuple(
            replace(kind, values=kind.values | {"client": "web"}, added=(*VERSION_2, "client"))
            for kind in USUAL
            if kind.producer == VENDOR_A
        ),
        learned=with_version_3(AT_FIRST, *AT_FIRST.of(VENDOR_A)),
    ),
    Fault(
        "drifting-schema",
        "New schema version, new meaning",
        is_evolution=True,
        traffic=(
            Kind(VENDOR_B, LIFECYCLE, "archived", {"newState": "ARCHIVED"}, ONLY_FOR),
            Kind(VENDOR_B, LIFECYCLE, "hidden", {"newState": "ARCHIVED", "onlyFor": "user-007"}, ONLY_FOR),
        ),
        learned=with_version_3(
            AT_FIRST,
            *AT_FIRST.of(VENDOR_B),
            replace(B_ARCHIVED, where=B_ARCHIVED.where | {"onlyFor": False}),
            replace(B_ARCHIVED, id="b-hidden", where=B_ARCHIVED.where | {"onlyFor": True}, is_exact=False),
        ),
    ),
    Fault(
        "new-label",
        "New event label",
        is_evolution=True,
        traffic=(Kind(VENDOR_A, "vendorA.thread.reopened", "restored"),),
        learned=AT_FIRST.adding(Rule("a-restored", VENDOR_A, "vendorA.thread.reopened", "restored")),
    ),
    Fault(
        "rename",
        "Producer rename",
        is_evolution=True,
        traffic=tuple(replace(kind, label=renamed(kind.label)) for kind in USUAL if kind.producer == VENDOR_A),
        learned=AT_FIRST.adding(
            *(replace(rule, id=f"acme-{rule.meaning}", label=renamed(rule.label)) for rule in AT_FIRST.of(VENDOR_A))
        ),
    ),
    Fault(
        "close-meaning",
        "Close but not exact meaning",
        is_evolution=True,
        traffic=(Kind(VENDOR_A, "vendorA.thread.hidden", "hidden"),),
        learned=AT_FIRST.adding(Rule("a-hidden", VENDOR_A, "vendorA.thread.hidden", "archived", is_exact=False)),
    ),
    Fault(
        "unknown-code",
        "Unknown semantic code",
        is_evolution=True,
        traffic=(Kind(CORP, RETAINED, "frozen", {"code": "frozen"}),),
        learned=AT_FIRST.adding(Rule("corp-frozen", CORP, RETAINED, "frozen", {"code": "frozen"})),
    ),
    Fault(
        "deprecated",
        "Deprecated concept",
        is_evolution=True,
        traffic=(Kind(CORP, RETAINED, "retained", {"code": "preserved"}),),
        published=replace(
            AT_FIRST.adding(Rule("corp-preserved", CORP, RETAINED, "retained", {"code": "preserved"})),
            replaced={"retained": "preserved"},
        ),
    ),
    Fault(
        "cache-rolls-back",
        "Old registry cache, rolls back",
        earlier=TRASH_IS_DELETED,
        start=TRASH_IS_IGNORED,
        traffic=(TRASHED,),
        cache="rolls-back",
        is_bad_file=True,
    ),
    CACHE_STUCK,
    Fault("malicious", "Malicious mapping", is_bad_file=True, forged=ARCHIVED_IS_DELETED),
    SIGNED_MISTAKE,
    Fault("offline", "Offline consumer", offline="compliance"),
    NEW_PRODUCER,
)


def variant(fault: Fault, name: str, title: str) -> Fault:
    return replace(fault, name=f"{fault.name}-{name}", title=f"… {title}", varies=fault.name)


VARIANTS = (
    replace(variant(CACHE_STUCK, "apart", "the heartbeat goes another way"), is_heartbeat_apart=True),
    replace(variant(CACHE_STUCK, "early", "the heartbeat is still fresh"), is_heartbeat_still_fresh=True),
    replace(variant(SIGNED_MISTAKE, "late", "noticed after probation"), is_noticed_late=True),
)
TRIALS = tuple(one for fault in FAULTS for one in (fault, *(one for one in VARIANTS if one.varies == fault.name)))
