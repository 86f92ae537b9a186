"""What `rat-agent doctor` says about lending: whether this machine's own firewall would let it happen."""

import json
import subprocess

from agent.lending.forwarding import FIREWALL_REMEDY, INTERFACE
from agent.lending.tunnel import SYSTEM_PATH
from radio_backends.contract import Finding

CHECK = "lending"


def lending_finding() -> Finding:
    try:
        listing = subprocess.run(
            ["nft", "--json", "--terse", "list", "ruleset"],
            env={"PATH": SYSTEM_PATH},
            capture_output=True,
            text=True,
            check=True,
        ).stdout
    except (OSError, subprocess.CalledProcessError):
        return Finding(CHECK, False, "nft cannot read the firewall", "install nftables, and run as root")
    entries = json.loads(listing)["nftables"]
    rules = (entry["rule"] for entry in entries if "rule" in entry)
    exempting = {(rule["family"], rule["table"]) for rule in rules if INTERFACE in json.dumps(rule["expr"])}
    for chain in (entry["chain"] for entry in entries if "chain" in entry):
        drops = chain["family"] in ("ip", "inet") and (chain.get("hook"), chain.get("policy")) == (
            "forward",
            "drop",
        )
        if drops and (chain["family"], chain["table"]) not in exempting:
            detail = f"the chain {chain['name']} of the table {chain['table']} drops forwarded packets"
            return Finding(CHECK, False, detail, FIREWALL_REMEDY)
    return Finding(CHECK, True, "no chain of nftables drops the borrowers' packets by default")
