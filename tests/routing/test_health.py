"""Breakers, budgets and key pools, on a clock that the test holds."""

from spliceway.config.schema import Health
from spliceway.config.target import Target
from spliceway.routing.breaker import HEAL_SECONDS
from spliceway.routing.health import MAX_UNLISTED, HealthRegistry
from spliceway.routing.key_pool import KeyPool
from spliceway.routing.retry_budget import FULL, RetryBudget

RULES = Health()


def breaker(failures=0, now=100.0):
    made = HealthRegistry().by_id("a").breaker
    for _ in range(failures):
        made.failed(RULES, now, now)
    return made


def test_only_failures_in_a_row_open_it():
    b = breaker(2)
    b.succeeded()
    b.failed(RULES, 100, 100)
    assert b.state == "closed"
    assert breaker(3).state == "open"


def test_cooldowns_grow_are_capped_and_heal():
    b, now, lengths = breaker(3), 100.0, []
    for _ in range(5):
        lengths.append(b.until - now)
        now = b.until
        assert b.available(now) and not b.available(now - 0.1)
        b.failed(RULES, now, now)
    assert lengths == [5, 10, 20, 20, 20]
    now = b.until
    b.answered(now, now)
    b.succeeded()
    now += HEAL_SECONDS + 1
    for _ in range(3):
        b.failed(RULES, now, now)
    assert b.until - now == 5


def test_calls_from_before_it_opened_neither_close_nor_lengthen_it():
    b = breaker(3)
    b.answered(started=99, now=101)
    b.failed(RULES, started=99, now=102)
    assert b.until == 105


def test_a_target_that_answers_its_probe_and_then_cuts_goes_straight_back():
    b = breaker(3)
    b.answered(105, 105)
    b.failed(RULES, 105, 106)
    assert b.until == 116


def test_a_hint_opens_it_at_once_for_that_long():
    b = breaker()
    b.failed(RULES, 100, 100, bench=47)
    assert b.until == 147


def test_failed_retries_spend_the_budget_and_time_refills_it():
    b, allowed = RetryBudget(), 0
    while b.allows(100):
        b.retry_failed()
        allowed += 1
    assert allowed == FULL
    assert b.allows(102)


def test_a_key_is_kept_while_it_works():
    b, keys = KeyPool(), ("k1", "k2", "k3")
    assert b.choose(keys, 0) == "k1"
    assert b.set_aside("k1", keys, 10, 0)
    assert [b.choose(keys, 1), b.choose(keys, 50)] == ["k2", "k2"]
    assert b.set_aside("k2", keys, 30, 50) and b.set_aside("k1", keys, 10, 50)
    assert not b.set_aside("k3", keys, 20, 50)
    assert b.choose(keys, 51) == "k1"


def test_invented_names_cannot_push_out_a_listed_target():
    health, listed = HealthRegistry(), Target("a/x", "a", "x", "http://a")
    kept, first = health.of(listed), health.by_id("0")
    for number in range(1, 2 * MAX_UNLISTED):
        health.by_id(str(number))
    assert health.of(listed) is kept
    assert health.by_id("0") is not first
