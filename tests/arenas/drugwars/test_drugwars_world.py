from collections import Counter

import pytest

from kibitz.arenas.drugwars import DrugWars, DrugWarsOptions
from kibitz.arenas.drugwars.world import (
    GOODS,
    PRICE_RANGES,
    News,
    Offer,
    Police,
    calendar,
    draw,
    police_roll,
)


def test_a_draw_is_the_first_eight_bytes_of_a_hash():
    assert draw(1, "price/0/cocaine", 0, 2**64 - 1) == 14939519745261377563


def test_price_ranges_are_the_base_ranges_shrunk_inward():
    assert PRICE_RANGES == (
        (17_250, 27_749),
        (6_350, 12_649),
        (1_600, 4_399),
        (390, 809),
        (114, 225),
        (22, 77),
    )


def test_seed_1_opens_with_known_prices_and_news():
    first, second = calendar(1, 30)[:2]

    assert (first.prices, first.news) == ((21_313, 10_720, 2_169, 411, 126, 35), None)
    assert second.prices == (24_132, 7_898, 1_778, 804, 187, 25)
    assert second.news == News("ludes", "cheap")
    assert draw(1, "price/1/ludes", 22, 77) == 42


def test_seed_1_has_three_coats_and_a_gun():
    encounters = {n: day.encounter for n, day in enumerate(calendar(1, 30)) if day.encounter}

    assert encounters == {
        2: Offer("coat", 178),
        7: Offer("coat", 167),
        20: Offer("gun", 275),
        27: Offer("coat", 204),
    }


def test_seed_2_has_two_officers_on_day_27():
    assert calendar(2, 30)[27].encounter == Police(2)
    assert [police_roll(2, 27, exchange) for exchange in (1, 2, 3)] == [2, 5, 13]


def test_news_moves_prices_in_integer_arithmetic():
    assert [News("weed", kind).moved(50) for kind in ("boom", "bust", "cheap")] == [115, 85, 30]


def test_a_shorter_game_has_the_same_days_and_no_encounter_on_its_last():
    short, full = calendar(1, 2), calendar(1, 30)

    assert short[:2] == full[:2]
    assert (short[2].prices, short[2].encounter) == (full[2].prices, None)


def test_a_thousand_worlds_hold_the_known_events_and_only_news_leaves_the_ranges():
    counts = Counter()
    for day in (day for seed in range(1, 1001) for day in calendar(seed, 30)):
        counts["news"] += day.news is not None
        if day.encounter:
            counts[getattr(day.encounter, "item", type(day.encounter).__name__)] += 1
        for good, price, (low, high) in zip(GOODS, day.prices, PRICE_RANGES, strict=True):
            assert low <= price <= high or day.news.good == good

    assert counts == {
        "news": 9304,
        "Police": 555,
        "gun": 1184,
        "Mugging": 716,
        "Parcel": 563,
        "coat": 5902,
    }


@pytest.mark.parametrize(
    ("worlds", "said"), [("fixed", "the same"), ("reshuffled", "drawn afresh")]
)
def test_the_rules_say_whether_prices_repeat(worlds, said):
    assert f"news and encounters are {said}" in DrugWars(DrugWarsOptions(worlds=worlds)).rules
