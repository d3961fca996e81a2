"""The texts are model-written."""

import random

import numpy as np
import pytest

from scalstream.text.counts import count_and_sign
from scalstream.text.near_copies import FEWEST_MEMBERS, QUIET_SECONDS, CampaignFinder
from tests.daemon.synthetic import documents

POSTS = {
    "English": "fresh stolen cards with full details for sale tonight, message me before they go",
    "Russian": "свежие краденые карты с полными данными продаются сегодня ночью, пишите мне скорее",
    "Chinese": "今晚出售最新盗取的信用卡资料齐全数量有限请尽快联系我",
}


def near_copies(post, count, seed=0):
    chance = random.Random(seed)
    return [
        f"@u{chance.getrandbits(20)} {post} ${chance.randrange(999)} https://s.example/{n:x}a"
        for n in range(count)
    ]


def add(finder, texts, seconds=0.0, known=()):
    counts, signatures = count_and_sign(texts, (1, 2))
    return finder.add(signatures, counts.fingerprints, seconds + np.zeros(len(texts)), known)


@pytest.mark.parametrize("language", POSTS)
def test_posts_with_another_link_mention_or_number_are_one_campaign(language):
    found = add(CampaignFinder(), near_copies(POSTS[language], 200))
    assert len(set(found.names.tolist())) == 1
    assert found.places.tolist() == list(range(1, 201))
    assert [campaign.members for campaign in found.campaigns] == [200]


def test_a_few_similar_texts_and_any_number_of_others_are_none():
    others = [each.text for each in documents(5000)] + ["", "?!", "42"] * 20
    found = add(CampaignFinder(), near_copies(POSTS["English"], FEWEST_MEMBERS - 1) + others)
    assert not found.names.any()


def test_near_copies_that_come_slowly_are_none_and_a_quiet_campaign_ends():
    finder, texts = CampaignFinder(), near_copies(POSTS["English"], 100)
    assert not add(finder, texts, 3600.0 * np.arange(100)).names.any()
    assert add(finder, texts, 1e6).names.all()
    assert not add(finder, texts[:3], 1e6 + QUIET_SECONDS + 1).names.any()


def test_a_known_campaign_keeps_its_name_in_another_finder_and_among_many_other_texts():
    texts = near_copies(POSTS["English"], 40)
    known = add(CampaignFinder(), texts[:20]).campaigns
    finder, chance = CampaignFinder(), random.Random(0)
    for text in texts[20:25]:
        others = [f"w{chance.getrandbits(40)} v{chance.getrandbits(40)}" for _ in range(20_000)]
        assert not add(finder, others, known=known).names.any()
        assert add(finder, [text], known=known).names.tolist() == [known[0].name]
