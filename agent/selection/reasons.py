"""Why a device is on its link. Numbers in a batch, words for people."""

from enum import IntEnum, auto


class Reason(IntEnum):
    NO_LINK = auto()
    FIRST_LINK = auto()
    DEMAND_MET = auto()
    NO_BETTER_LINK = auto()
    BETTER_LINK = auto()
    EXPLORING = auto()
    PREFERRED = auto()
    LINK_DOWN = auto()
    LINK_DEGRADED = auto()
    LINK_BARRED = auto()
    ALL_PROBES_FAIL = auto()
    METERED_NEEDED = auto()
    UNMETERED_ADEQUATE = auto()
    NOT_ALLOWED = auto()
    POLICY_FAILED = auto()
    PINNED = auto()

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    Reason.NO_LINK: "there is no link that may be used",
    Reason.FIRST_LINK: "the device had no link",
    Reason.DEMAND_MET: "it carries all that the device asks for",
    Reason.NO_BETTER_LINK: "no other link promises enough to pay for a switch",
    Reason.BETTER_LINK: "it promises more than the last link gave",
    Reason.EXPLORING: "the device wants more, and this link is worth a try",
    Reason.PREFERRED: "the policy prefers it",
    Reason.LINK_DOWN: "the last link went down",
    Reason.LINK_DEGRADED: "the last link was degraded",
    Reason.LINK_BARRED: "the last link may no longer be used",
    Reason.ALL_PROBES_FAIL: "every link fails its probe, so the probe target may be what died",
    Reason.METERED_NEEDED: "it is metered, but no unmetered link is adequate",
    Reason.UNMETERED_ADEQUATE: "it is adequate, and the last link was metered",
    Reason.NOT_ALLOWED: "the policy chose a link that the guard does not allow",
    Reason.POLICY_FAILED: "the policy failed, so the link stays",
    Reason.PINNED: "the user pinned it",
}
