from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamodules.errors import UserError
from datamodules.splits import Split

STRATA = {str(group): frozenset("a") for group in range(8)}


def split(**changes):
    return Split(
        **{"fold": 0, "folds": None, "file": None, "seed": 0, "validation_share": 0.2} | changes
    )


@given(st.integers(4, 30), st.integers(4, 30), st.integers(2, 8), st.integers(0, 99))
def test_no_group_is_in_two_splits_and_each_is_tested_once(hit, calm, folds, seed):
    strata = {str(group): frozenset("ab"[group < hit]) for group in range(hit + calm)}
    tested = []
    for fold in range(folds):
        groups = split(fold=fold, folds=folds, seed=seed)(strata, None, Counter())
        assert sorted(groups.train + groups.validation + groups.test) == sorted(strata)
        for part in (groups.train, groups.validation):
            assert set().union(*(strata[group] for group in part)) == {"a", "b"}
        tested += groups.test
    assert sorted(tested) == sorted(strata)


@given(st.integers(3, 12), st.integers(2, 8), st.integers(0, 99))
def test_all_folds_test_each_group_once_and_the_final_fit_gets_them_all(count, folds, seed):
    strata = {str(group): frozenset("a") for group in range(max(count, 4 if folds == 2 else 3))}
    whole = split(fold="all", folds=folds, seed=seed)
    members, final = whole.members(strata, None), whole(strata, None, Counter())
    assert len(members) == min(folds, len(strata))
    assert sorted(group for groups in members.values() for group in groups) == sorted(strata)
    assert (sorted(final.train + final.validation), final.test) == (sorted(strata), [])
    for fold, groups in members.items():
        one = split(fold=fold, folds=folds, seed=seed, pooled=True)
        assert one(strata, None, Counter()).test == groups


def test_the_order_of_groups_does_not_matter_but_the_seed_does():
    backwards = dict(reversed(STRATA.items()))
    assert split()(STRATA, None, Counter()) == split()(backwards, None, Counter())
    assert split()(STRATA, None, Counter()) != split(seed=1)(STRATA, None, Counter())


def test_a_fold_table_decides_and_groups_that_it_lacks_are_counted(tmp_path):
    table, notes = tmp_path / "folds.csv", Counter()
    table.write_text("Group;Fold\n0;1\n1;0\n2;1\n3;1\n4;0\n99;0\n")
    groups = split()(STRATA, table, notes)
    assert (groups.test, sorted(groups.train + groups.validation)) == (["1", "4"], ["0", "2", "3"])
    assert notes["groups that the fold table lacks left out"] == 3
    assert len(split(folds=2)(STRATA, table, Counter()).test) == 4


@pytest.mark.parametrize(
    ("rows", "message"),
    [("0,0\n0,1", "two folds"), ("0,0.5", "whole number"), ("0,1\n1,2", "Folds that do: 1, 2")],
)
def test_a_bad_fold_table(tmp_path, rows, message):
    (tmp_path / "f.csv").write_text(f"group,fold\n{rows}\n")
    with pytest.raises(UserError, match=message):
        split(file=str(tmp_path / "f.csv"))(STRATA, None, Counter())
