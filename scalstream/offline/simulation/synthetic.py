"""A synthetic forum for the demo: readable posts, a few of which are threats."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from scalstream.config.engine import Watch
from scalstream.offline.simulation.corpus import LabelledDocument

WATCHES = (
    Watch(
        name="stolen-cards",
        query="stolen card data for sale",
        guidance="Offers to sell or buy stolen payment cards. News and victims do not count.",
    ),
    Watch(
        name="network-access",
        query="selling access to a company network",
        guidance="Offers of access to someone else's network. Job posts and advice do not count.",
    ),
)
_PREVALENCE = {"stolen-cards": 0.012, "network-access": 0.004}
_NEAR_MISS_SHARE = 0.04
_VEILED_SHARE = 0.15
"""Of threats. They read much like a near miss, so that no model catches them all cheaply."""

# A sentence is one choice from each group. Groups end at "/" and choices at "|".
_THREATS = {
    "stolen-cards": (
        "Selling|For sale:|In stock:|Offering|Wholesale|Just restocked /"
        " fresh|valid|checked|stolen|skimmed|first-hand|live /"
        " card dumps|cvv|fullz|credit cards|card data|track 2 data|debit cards|bins /"
        " with pin.|with billing address.|at 90% valid rate.|from a new base.|with high balance."
    ),
    "network-access": (
        "Selling|For sale:|Auction:|Offering|Got /"
        " domain admin|RDP|VPN|Citrix|web shell|root|local admin /"
        " access to|credentials for|a foothold in|a login to /"
        " a hospital|a law firm|a logistics company|a city council|a factory|a retailer /"
        " network.|with 400 hosts.|, no antivirus.|, revenue on request.|, backups reachable."
    ),
}
_VEILED = {
    "stolen-cards": (
        "I have|I can get you|There are /"
        " a few|plenty of|some more /"
        " cards|numbers|accounts /"
        " whose owners have not noticed.|that are not mine.|the bank has not blocked."
    ),
    "network-access": (
        "I can let you into|I still have a way into|Who wants to look around /"
        " an office|a company|my old employer's /"
        " network|server|VPN /"
        " without them knowing.|for a fee.|before they notice."
    ),
}
_NEAR_MISSES = (
    "Police say|A report claims|My bank warned that|I read that /"
    " stolen card data|card dumps|credit cards|accounts|VPN credentials /"
    " went on sale|were found|were blocked|had leaked /"
    " after a breach.|last month.|and the owners have not noticed.",
    "Selling|For sale:|In stock:|Offering|I have /"
    " fresh|some more|a few|checked|rare /"
    " trading cards|graphics cards|gift cards|network switches|server racks /"
    " with receipt.|, boxed.|that I no longer need.|for a fee.",
    "How do I set up|Hiring someone for|I lost|Advice wanted on /"
    " domain admin|RDP|VPN|Citrix|root /"
    " access to|a login to /"
    " our company|an office|a hospital|my old employer's /"
    " network?|server?",
)
_CHATTER = (
    "Has anyone tried|I finally fixed|Still waiting for|Not impressed by|Thinking about|I love /"
    " the new|my old|that cheap|a second-hand|the latest|our shared|a borrowed /"
    " router|bicycle|keyboard|camera|tent|compiler|guitar|printer|oven|phone|telescope|kayak /"
    " this week.|after the update.|in the rain.|at work.|for the trip.|on a budget.",
    "The match|Our meetup|The concert|The release|My exam|The ferry|The market /"
    " was moved to|starts on|sold out by|is planned for|went badly on /"
    " Monday|Tuesday|Wednesday|Thursday|Friday|Saturday|Sunday /"
    " morning.|afternoon.|evening.|night.",
    "Looking for|Here is|Thanks for|Please check|I wrote /"
    " a short|a better|the full|an honest|a simple /"
    " recipe|guide|review|map|script|playlist|reading list /"
    " for beginners.|for winter.|with pictures.|in Spanish.|about sourdough.|about backups.",
)
_CLOSINGS = "Message me.|Details in private.|Thanks.|Any thoughts?|Serious replies only.|Cheers."


def synthetic_posts(seed: int = 0) -> Iterator[LabelledDocument]:
    """Endless, without times, and the same for a seed. `topics` names the matching watch."""
    random = np.random.default_rng(seed % 2**64)
    edges = np.cumsum([*_PREVALENCE.values(), _NEAR_MISS_SHARE])
    names = list(_PREVALENCE)

    def sentence(*patterns: str) -> str:
        groups = [group.split("|") for group in patterns[random.integers(len(patterns))].split("/")]
        draws = zip(groups, random.random(len(groups)).tolist(), strict=True)
        words = " ".join(choices[int(draw * len(choices))].strip() for choices, draw in draws)
        return words.replace(" ,", ",")

    for number in count(1):
        kind = int(np.searchsorted(edges, random.random()))
        topics = names[kind : kind + 1]
        if topics:
            opening = sentence(
                (_VEILED if random.random() < _VEILED_SHARE else _THREATS)[topics[0]]
            )
        else:
            opening = sentence(*(_NEAR_MISSES if kind == len(names) else _CHATTER))
        asides = [sentence(*_CHATTER) for _ in range(random.integers(1, 3))]
        text = " ".join([opening, *asides, sentence(_CLOSINGS)])
        yield LabelledDocument(f"post-{number}", text, None, frozenset(topics))
