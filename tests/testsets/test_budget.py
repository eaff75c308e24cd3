import polars as pl
import pytest


def test_a_better_model_passes_and_a_worse_one_fails(lab):
    first = lab.runs()[0].results[0]
    assert (first.status, lab.used()) == ("skipped", [])
    assert "first model" in first.message
    better, worse = lab.judge(0.8), lab.judge(0.78)
    assert (better.status, worse.status, lab.used()) == ("passed", "failed", [2])
    assert "fails at or below 0, passes at or above 0.04" in worse.message
    assert "can judge models that differ on up to" in worse.message


def test_asking_again_is_free_and_a_blocked_model_stays_blocked(lab):
    assert lab.judge(0.68).status == "failed"
    assert lab.runs("HEAD")[0].results[0].status == "failed"
    assert lab.judge().status == "failed"  # its baseline is the blocked commit itself
    assert lab.used() == [1]


def test_a_model_that_got_no_answer_does_not_pass_as_unchanged(lab):
    lab.declare("n - o > 0 +/- 0.0001")
    assert [lab.judge(0.6).status, lab.judge().status, lab.judge().status] == ["inconclusive"] * 3
    lab.declare()
    assert lab.judge().status == "failed"


def test_an_unchanged_model_spends_nothing_even_on_clauses_that_do_not_compare(lab):
    lab.declare("n > 0.7 +/- 0.03 and n - o > 0 +/- 0.02")
    assert lab.judge(0.82).status == "passed"
    unchanged = lab.judge()
    assert (unchanged.status, lab.used()) == ("passed", [1])
    assert "unchanged" in unchanged.message


def test_a_first_model_is_held_to_the_clauses_that_need_no_other(project, lab):
    lab.declare("n > 0.8 +/- 0.03 and n - o > 0 +/- 0.02")
    project.git("commit", "-qa", "--amend", "-m", "First")
    found = lab.runs()[0].results[0]
    assert found.status == "failed"
    assert "no o" in found.message


def test_the_alarm_comes_before_the_set_is_spent_and_again_then(lab):
    found = [lab.judge(accuracy) for accuracy in (0.78, 0.86, 0.93, 0.99)]
    assert [result.status for result in found] == ["passed"] * 3 + ["inconclusive"]
    alarms = [result.details.get("alarm", "") for result in found]
    assert alarms[0] == ""
    assert "1 step left" in alarms[1]
    assert "is spent" in alarms[2]
    assert "is spent" in found[3].message
    assert not lab.runs()[0].complete  # it waits for a new set

    lab.sample(3000, seed=1)
    lab.declare("n > 0.7 +/- 0.03", steps=5)
    assert (lab.judge(0.99).status, lab.used()) == ("passed", [3, 1])


def test_first_change_ends_the_set_at_the_first_pass(lab):
    lab.runs()
    lab.declare(adaptivity="firstChange", steps=9)
    statuses = [lab.judge(accuracy).status for accuracy in (0.69, 0.8, 0.9)]
    assert statuses == ["failed", "passed", "inconclusive"]


DISGUISES = {
    "shuffled": lambda t: t.sample(fraction=1, shuffle=True, seed=1),
    "relabelled": lambda t: t.with_columns(y=1 - pl.col("y")),
    "float32": lambda t: t.with_columns(pl.col("x").cast(pl.Float32), pl.col("y").cast(pl.Float64)),
    "rounded": lambda t: t.with_columns(pl.col("x").round(4)),
    "rescaled": lambda t: t.with_columns(
        pl.col("x") * 0.999 + 0.001, pl.col("town").str.to_uppercase()
    ),
    "renumbered": lambda t: t.reverse().with_columns(id=pl.int_range(pl.len()) + 10**6),
    "renamed": lambda t: t.rename({"town": "place"}).select("y", "place", "x", "id"),
    "widened": lambda t: t.with_columns(more=pl.col("x") ** 2),
    "narrowed": lambda t: t.drop("town"),
    "trimmed": lambda t: t.slice(7),
}


@pytest.mark.parametrize("disguise", DISGUISES.values(), ids=DISGUISES)
def test_no_disguise_gives_steps_back(lab, disguise):
    lab.declare("n > 0.7 +/- 0.03", steps=1)
    assert lab.judge(0.8).status == "passed"
    lab.table = disguise(lab.table)
    lab.save(lab.table, "fresh.parquet")
    lab.declare("n > 0.71 +/- 0.03", steps=8, data="fresh.parquet")
    found = lab.judge(0.9)
    assert (found.status, lab.used()) == ("inconclusive", [1])
    assert "spent" in found.message


def test_a_reshuffled_set_replays(lab):
    assert lab.judge(0.8).status == "passed"
    lab.save(DISGUISES["shuffled"](lab.table))
    assert "no cost" in lab.runs("HEAD")[0].results[0].message
    assert lab.used() == [1]


def test_a_new_set_with_some_used_rows_is_refused(lab):
    lab.judge(0.8)
    used = lab.table.head(300)
    lab.sample(3000, seed=1)
    lab.table = pl.concat([used, lab.table.slice(300)])
    lab.save(lab.table)
    lab.declare("n > 0.7 +/- 0.03")
    found = lab.judge(0.9)
    assert (found.status, lab.used()) == ("inconclusive", [1])
    assert "shares about 10% of its rows" in found.message or "about 9%" in found.message


@pytest.mark.parametrize("terms", [{"steps": 30}, {"reliability": 0.9}, {"adaptivity": "none"}])
def test_the_first_step_fixes_the_terms(lab, terms):
    lab.judge(0.8)
    lab.declare(**terms)
    found = lab.judge(0.9)
    assert (found.status, lab.used()) == ("inconclusive", [1])
    assert "steps=3" in found.message


def test_a_set_that_is_too_small_costs_nothing(lab):
    lab.declare("n > 0.7 +/- 0.01")
    found = lab.judge(0.99)
    assert (found.status, lab.used()) == ("inconclusive", [])
    assert "has 3,000 rows and needs" in found.message
    assert "widen the tolerance" in found.message


def test_only_the_last_waiting_commit_is_gated(lab):
    first = lab.runs()[0].commit
    lab.model(0.78), lab.model(0.86)
    runs = lab.project.json("run")
    assert [run["results"][0]["status"] for run in runs] == ["skipped", "passed"]
    assert [run["baseline"] for run in runs] == [first, first]
    lab.model(0.92), lab.model(0.98)
    runs = lab.project.json("run", "--gate-each")
    assert [run["results"][0]["status"] for run in runs] == ["passed", "passed"]
    status = lab.project.json("testset", "status")[0]
    assert (status["used"], status["left"], status["state"]) == (3, 0, "spent")


def test_judging_a_range_again_keeps_its_verdicts_and_costs_nothing(lab):
    start = lab.runs()[0].commit
    for accuracy in (0.8, 0.9, 0.6):
        lab.judge(accuracy)
    lab.project.commit("Describe the model")
    runs = lab.project.json("run", f"{start}..HEAD")
    assert ([run["passed"] for run in runs], lab.used()) == ([True, True, False, False], [3])


def test_a_commit_that_was_passed_over_is_gated_once_it_is_head(lab):
    lab.runs()
    passed_over, _ = lab.model(0.6), lab.model(0.5)
    assert "ungated" in lab.project.mlci("run").stdout
    lab.project.git("reset", "-q", "--hard", passed_over)
    assert lab.runs()[0].results[0].status == "failed"


def test_commits_that_are_passed_over_clear_no_block(lab):
    lab.judge(0.6)
    lab.project.commit("Describe"), lab.project.commit("Describe more")
    assert (lab.project.mlci("run").returncode, lab.used()) == (1, [1])


def test_metrics_that_differ_share_no_verdict(lab):
    lab.save(lab.table.select("id", prediction=1), "p.csv")
    hits = "partial(lambda y, p, c: (p == c) | (y != c), c={})"
    statuses = []
    for metric, positive in [
        (hits.format(1), 1),
        (hits.format(0), 1),
        *[("metrics.recall()", p) for p in (1, 0)],
    ]:
        lab.declare("n > 0.8 +/- 0.04", metric=metric, steps=4, positive=positive)
        statuses.append(lab.judge().status)
    assert statuses == ["passed", "failed"] * 2


def test_old_predictions_are_not_joined_to_other_rows(lab):
    lab.sample(3000, seed=1)
    found = lab.judge(0.6)
    assert (found.status, lab.used()) == ("error", [])
    assert "had other rows under these ids" in found.message


def test_a_misspelt_label_costs_nothing(lab):
    lab.save(lab.table.rename({"y": "target"}))
    assert (lab.judge(0.8).status, lab.used()) == ("error", [])


@pytest.mark.parametrize(
    "metric",
    [
        "metrics.recall()",
        'metrics.accuracy().where(pl.col("town") != "Ulm")',
        '1 - (pl.col("prediction") - pl.col("y")).abs().clip(0, 1)',
        "lambda labels, predictions: labels == predictions",
    ],
)
def test_other_metrics(lab, metric):
    lab.declare("n - o > 0 +/- 0.03", metric=metric)
    assert [lab.judge(accuracy).status for accuracy in (0.85, 0.8)] == ["passed", "failed"]


def test_recall_is_not_accuracy(lab):
    lab.declare("n > 0.8 +/- 0.04", metric="metrics.recall()")
    lab.save(lab.table.select("id", prediction=1), "p.csv")
    assert lab.judge().status == "passed"
    lab.declare("n > 0.8 +/- 0.04")
    assert lab.judge().status == "failed"


def test_a_score_out_of_range_is_an_error_and_costs_nothing(lab):
    lab.declare(metric='pl.col("prediction") * 2', adaptivity="none")
    assert (lab.judge(0.8).status, lab.used()) == ("error", [])
