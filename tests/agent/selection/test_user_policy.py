import pytest

from agent.errors import UserError
from agent.selection import user_policy
from agent.selection.reasons import Reason
from agent.selection.registry import check_policy
from radio_backends.contract import Health
from tests.agent.selection.bench import Bench, link
from tests.support import eventually


@pytest.fixture
def policy(tmp_path):
    def write(body):
        header = "from agent.selection.policy import Policy\nclass Mine(Policy):"
        (tmp_path / "mine.py").write_text(f"{header}\n  def decide(self, seen, allowed):\n    {body}\n")
        return f"{tmp_path}/mine.py:Mine"

    return write


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("1 / 0", "line 4: ZeroDivisionError"),
        ("return [99]", "whole numbers below 64"),
        ("return None", "whole numbers"),
        ("while True: pass", "hung"),
        ("raise SystemExit", "crashed"),
    ],
)
def test_a_faulty_policy_keeps_the_link_says_why_and_still_fails_over(policy, monkeypatch, body, said):
    monkeypatch.setattr(user_policy, "HANG_LIMIT_S", 0.5)
    bench = Bench(link("a"), link("b"), policy=policy(body))
    eventually(lambda: bench.tick(5, True, after_s=0.01) and said in bench.choice.detail)
    assert (bench.switches, bench.choice.reason) == (0, Reason.POLICY_FAILED)
    bench.change("a", health=Health.DOWN)
    assert bench.tick() == "b"


def test_a_stopped_policy_is_started_again(policy):
    bench = Bench(link("a"), link("b"), policy=policy("return [1] if seen.now_s > 1050 else exit()"))
    eventually(lambda: bench.tick(5, True, after_s=0.01) and "stopped" in bench.choice.detail)
    bench.now_s += user_policy.RESTART_AFTER_S
    eventually(lambda: bench.tick(5, True) == "b")


def test_a_slow_policy_is_heard_a_decision_late(policy):
    bench = Bench(link("a"), link("b"), policy=policy("import time; time.sleep(0.1); return [1]"))
    eventually(lambda: bench.tick(5, True) == "b")


def test_a_policy_cannot_talk_the_guard_round(policy):
    body = "allowed[:] = True; seen.metered[:] = False; return [1]"
    bench = Bench(link("free"), link("paid", metered=True), policy=policy(body))
    eventually(lambda: bench.tick(5, True) and bench.choice.reason is Reason.NOT_ALLOWED)
    assert bench.switches == 0


def test_a_policy_that_cannot_load_gets_one_line(policy):
    for name, said in [
        ("lerner", "did you mean learner"),
        ("absent.py:Mine", "there is no file"),
        (policy("pass").replace(":Mine", ":Other"), "no class Other"),
    ]:
        with pytest.raises(UserError, match=said):
            check_policy(name)
    with pytest.raises(UserError, match=r"SyntaxError.*line 4"):
        check_policy(policy("return ("))
