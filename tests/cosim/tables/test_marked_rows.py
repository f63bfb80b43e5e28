import pytest

import cosim


def test_rows_marked_as_bad_are_never_used_unasked(tmp_path):
    path = tmp_path / "bench.csv"
    path.write_text("input_dbm,pce,Valid\n-20,0.2,1\n-15,0.9,0\n-10,0.4,1\n-5,0.5,1\n")
    with pytest.raises(ValueError, match=r"Valid marks some rows as bad.*Valid"):
        cosim.harvester(path)
    harvest = cosim.harvester(path, table_rows={"Valid": 1})
    assert 0.2 < harvest(10**-4.5) / 10**-4.5 < 0.4
