"""Every scenario of the library runs as it stands, and shows what its comments say."""

import json

import pytest
from typer.testing import CliRunner

import rankreplay
from rankreplay import InputError
from rankreplay.cli import app
from rankreplay.scenario.library import find, library
from rankreplay.scenario.load import load_scenario

# For each candidate, its verdict or the sign of the forecast that decides.
EXPECTED = {
    "auc-trap": {"higher_auc": "harmful"},
    "autobidding": {"higher": -1},
    "blend": {"blend": +1},
    "conversion-model": {"new": "promising"},
    "bandit": {"greedy": "promising", "explores": "promising", "uniform": "harmful"},
    "budgets": {"new": +1},
    "extra-slot": {"five_slots": "inconclusive"},
    "gsp-to-first-price": {"first_price": "inconclusive"},
    "gsp-to-vcg": {"vcg": "inconclusive", "vcg_higher_bids": -1},
    "mainline": {"threshold": "harmful"},
    "new-model": {"new": "promising"},
    "organic": {"blend": +1},
    "reserve": {"higher": -1, "lower": +1},
    "squashing": {"squashed": +1},
    "study": {},
    "user-history": {"new": +1},
}


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_every_generated_scenario_is_listed_and_tested():
    assert {name for name, path in library().items() if load_scenario(path).simulation} == set(
        EXPECTED
    )
    assert set(library()) <= {line.split(" ")[0] for line in command("scenarios").splitlines()}


@pytest.mark.parametrize("name", EXPECTED)
def test_it_runs_as_it_stands(name):
    result = rankreplay.run(find(name))
    assert all(check["passed"] is not False for check in result["checks"])
    for policy, expected in EXPECTED[name].items():
        entry = result["policies"][policy]
        lift = entry["outcomes"][result["decision"]["metric"]]["forecast"]["lift"]
        assert entry["verdict"] == expected if isinstance(expected, str) else lift * expected > 0
    if name == "auc-trap":
        prod, trap = (entry["offline"]["auc"] for entry in result["policies"].values())
        assert trap > prod


@pytest.mark.parametrize("name", [n for n in EXPECTED if load_scenario(find(n)).sweep])
def test_its_sweep_runs(name):
    scenario = load_scenario(find(name))
    shorter = scenario.simulation.model_copy(update={"requests": 3_000})
    result = rankreplay.sweep(scenario.model_copy(update={"simulation": shorter}))
    assert any(point["frontier"] for point in result["points"])
    assert "95%" in str(result) and "<svg" in result.to_html()


@pytest.mark.parametrize("name", ["reserve", "user-history"])
def test_a_copy_reads_its_own_log_and_gives_the_same_answer(name, tmp_path):
    command("scenarios", name, "--to", tmp_path / "new")
    copied = json.loads(command("run", tmp_path / "new" / f"{name}.toml", "--json"))
    assert copied["provenance"]["inputs"][0]["file"].endswith(f"{name}.parquet")
    for policy, entry in rankreplay.run(find(name))["policies"].items():
        ours, theirs = (
            one["outcomes"]["clicks"]["forecast"] for one in (copied["policies"][policy], entry)
        )
        assert ours == pytest.approx(theirs, abs=1e-4)
    with pytest.raises(InputError, match="already there"):
        command("scenarios", name, "--to", tmp_path / "new")


def test_sweep_and_tune_from_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shorter = (
        find("organic").read_text().replace("organic = true", "organic = true\nrequests = 4000")
    )
    (tmp_path / "shop.toml").write_text(
        shorter.replace("trials = 8", "trials = 2").replace("-0.05", "-0.5")
    )
    points = json.loads(command("sweep", "shop.toml", "--json"))["points"]
    assert [point["weight"] for point in points] == [0.25, 0.5, 1, 2]
    tuned = json.loads(command("tune", "shop.toml", "--json"))
    winner = load_scenario("shop.tuned.toml").policies["tuned"]
    assert winner.constants == tuned["winner"]["settings"]


@pytest.mark.parametrize(
    ("name", "step"), [("study", "study study.toml"), ("obd", "run obd.toml --log PATH")]
)
def test_a_copy_names_the_command_that_it_is_for(name, step, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert command("scenarios", name).endswith(f"Next: rankreplay {step}\n")


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'budgets'"):
        find("budget")
