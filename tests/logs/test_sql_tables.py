"""Under `select *`, files give what they give with no query."""

import polars as pl
import pytest
from log_making import whole

from rankreplay.base.errors import InputError
from rankreplay.logs import Wanted

ALL = {"sql": "select * from log"}
FIRST = pl.DataFrame({"request": [1, 1], "item": ["1.1", "1.10"], "position": [1, 2], "click": 1})
SECOND = FIRST.with_columns(request=2)


def saved(folder, kind, **frames):
    for name, frame in frames.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        getattr(frame, f"write_{kind}")(folder / f"{name}.{kind}")
    return [str(folder / f"{name}.{kind}") for name in frames]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("spelled", ["Click", " click"])
def test_names_match_whatever_their_spelling(tmp_path, kind, spelled):
    saved(tmp_path, kind, a=FIRST, b=SECOND.rename({"click": spelled}), _late=SECOND)
    log, batch = whole(tmp_path, ALL)
    assert (log.clicks, batch.labels["item"].to_list()) == (4, ["1.1", "1.10"] * 2)
    assert "_late" in log.notes[0]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_only_a_column_in_use_must_be_in_every_file(tmp_path, kind):
    paths = saved(tmp_path, kind, a=FIRST.with_columns(note=1), b=SECOND)
    assert whole(paths, ALL)[0].clicks == 4
    saved(tmp_path, kind, b=SECOND.drop("position", "click"))
    for query in ("select * from log", "select request, item, click as y from log"):
        with pytest.raises(InputError, match=r"has 'click', and .*b\..* does not"):
            whole(paths, {"sql": query})
    assert whole(paths, {"sql": "from a union all by name from b"})[0].clicks == 2


def test_a_file_named_log_hides_no_other(tmp_path):
    paths = saved(tmp_path, "csv", log=FIRST, more=SECOND)
    with pytest.raises(InputError, match="log could mean"):
        whole(paths, ALL)
    assert whole(paths, {"sql": "from log union all from more"})[0].requests == 2


def test_each_file_has_its_own_decimal_mark(write):
    comma = write("click;p\n1;0,25\n", "a.csv")
    point = write("click,p\n0,0.5\n", "b.csv")
    for paths in ([comma, point], [point, comma]):
        batch = whole(paths, ALL, wanted={"p": Wanted("", "p")})[1]
        assert sorted(batch.numbers["p"]) == [0.25, 0.5]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("settings", [{}, ALL])
@pytest.mark.parametrize(
    "path", ["user=x", "./user=x/*/*", ["user=x/day=1", "user=x/day=2/"], ["user=x/day=[12]/b*"]]
)
def test_folders_give_their_columns(tmp_path, monkeypatch, kind, settings, path):
    saved(tmp_path, kind, **{"user=x/day=1/b": FIRST, "user=x/day=2/b": SECOND})
    monkeypatch.chdir(tmp_path)
    log, batch = whole(path, settings, labels=["day"])
    assert sorted(batch.labels.select("request", "day").rows()) == [(1, 1)] * 2 + [(2, 2)] * 2
    assert "user" not in log.roles


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("settings", [{}, ALL])
def test_an_open_bandit_folder_keeps_its_roles(write, tmp_path, kind, settings):
    rows = {"timestamp": "2019-11-24", "item_id": [1], "click": 1, "propensity_score": 0.5}
    saved(tmp_path, kind, all=pl.DataFrame(rows | {"user_feature_0": "x"}))
    write("item_id,item_feature_0\n0,0.5\n1,0.25\n", "item_context.csv")
    batch = whole(tmp_path, settings, wanted={"f": Wanted("", "item_feature_0")})[1]
    assert (batch.numbers["propensity"][0], batch.numbers["f"][0]) == (0.5, 0.25)


def test_two_tables_may_be_joined_beside_a_logarithm(tmp_path):
    paths = saved(tmp_path, "csv", shown=FIRST, ads=FIRST.select("item", bid=2))
    query = "select *, log(bid) as size from shown join ads using (item)"
    assert whole(paths, {"sql": query})[0].rows == 2
