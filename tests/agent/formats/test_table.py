import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.errors import UserError
from agent.formats import table as table_module
from agent.formats.table import read_table

CLEAN = "time_s,item,mbps\n0,a,1234.5\n1,b,0.25\n61,a,-3\n"


def read(tmp_path, content, **numbers):
    path = tmp_path / "in.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    table = read_table(path, ["time_s", "item", "mbps"], ["rtt_ms"])
    times = table.times("time_s")
    names, codes = table.labels("item")
    return (times - times[0]).tolist(), [names[n] for n in codes], table.numbers("mbps", **numbers).tolist()


def dated(*times):
    return 'time_s,item,mbps\n"{}",a,1234.5\n"{}",b,0.25\n"{}",a,-3\n'.format(*times)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n1", "\n\n,,\n  \n# a note\n1"),
        CLEAN.replace("time_s,item,mbps", "Time (s),ITEM, Mbps "),
        CLEAN.replace("1234.5", '"1,234.5"').replace("-", "−"),
        'sep=;\nRun 3, "roof\n\n' + CLEAN.replace(",", ";").replace(".", ","),
        "time_s;item;mbps\n0;a;1.234,5\n1;b;0,25\n61;a;-3",
        "time_s;item;mbps\n0;a;1\u202f234,5\n1;b;2,5E-1\n61;a;-3",
        "note,mbps,item,time_s\nx,1234.5,a,0\n,0.25,b,1\n,-3,a ,61\n",
        dated("2024-03-31T00:59:59+00:00", "2024-03-31T02:00:00+01:00", "2024-03-31T01:01:00Z"),
        dated("31.12.2023 23:59:59", "01.01.2024 00:00:00", "01.01.2024 00:01:00"),
        dated("3/4/2024 11:59:59 AM", "3/4/2024 12:00:00 PM", "3/4/2024 12:01:00 PM"),
        dated("12/03/2024 23:59:59", "13/03/2024 00:00:00", "13/03/2024 00:01:00"),
        dated("4 Mar 2024 10:00:00", "4 Mar 2024 10:00:01", "4 Mar 2024 10:01:01"),
        dated("0:00:00", "0:00:01", "0:01:01"),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, content):
    assert read(tmp_path, content) == ([0, 1, 61], ["a", "b", "a"], [1234.5, 0.25, -3])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header"),
        ("time_s,item,mbps\n\n", "no rows"),
        ("title\ntime_s,mbps\n0,1\n", "line 2: the header lacks item"),
        ("time_s,item,mbps,MBPS\n0,a,1,2\n", "two columns"),
        ("time_s,item,mbps,rtt\n0,a,1,2\n", "name the column rtt_ms"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN + "\n\n62,a,fast\n", "line 7: mbps 'fast' is not a number"),
        (CLEAN + "62,a,inf\n", "line 5: mbps 'inf'"),
        (CLEAN + "62,a,1_0\n", "line 5: mbps '1_0'"),
        (CLEAN + "62,a,\n", "line 5: mbps '' is missing"),
        (CLEAN + "62,,1\n", "line 5: item is empty"),
        (CLEAN + "62,a\n", "line 5: the header has 3 cells and this row 2"),
        (CLEAN + '62,"a,1\n63,b,2\n', "line 5: .*quotes"),
        (CLEAN + '62,a,"0,5"\n', "line 5: mbps '0,5'"),
        ("time_s,item,mbps,rtt_ms\n0,a,25,765,\n", "line 2: the header has 4 cells and this row 5"),
        ("time_s;item;mbps\n0;a;7\n1;a;1.234\n", "line 3: .*decimals or thousands"),
        ("time_s,item,mbps\n0,a,980\n1,a,1.020\n", "line 3: .*decimals or thousands"),
        (dated("01/02/2024 10:00", "02/02/2024 10:00", "03/02/2024 10:00"), "day first or month first"),
        (dated("2024-01-01T10:00Z", "2024-01-01T10:01", "2024-01-01T10:02Z"), "line 3"),
        (dated("23:59:59", "00:00:00", "00:01:00"), "midnight"),
        (dated(1709546400000, 1709546401000, 1709546461000), "milliseconds"),
        (dated(45355.41666667, 45355.41667824, 45355.41737269), "day numbers"),
        (CLEAN + "x" * 100_000, "line 5: longer than"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, content, message):
    with pytest.raises(UserError, match=rf"in\.csv.*{message}"):
        read(tmp_path, content)


def test_other_columns_and_whole_numbers_settle_the_decimal_mark(tmp_path):
    assert read(tmp_path, "time_s;item;mbps\n0,5;a;1,234\n")[2] == [1.234]
    assert read(tmp_path, "time_s;item;mbps\n0.5;a;1,234\n")[2] == [1234]
    assert read(tmp_path, 'time_s,item,mbps\n0,"2,4",1.234\n')[2] == [1.234]
    assert read(tmp_path, "time_s;item;mbps\n0;a;1.234\n", whole=True)[2] == [1234]


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS"])
def test_a_file_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(table_module, limit, 3)
    with pytest.raises(UserError, match="limit of 3"):
        read(tmp_path, CLEAN)


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=4), st.sampled_from([",.", ";,", "\t.", ";."]))
def test_numbers_come_back_or_are_refused_but_never_change(tmp_path_factory, values, marks):
    separator, mark = marks
    rows = [["time_s", "item", "mbps"], *(["0", "a", f"{value:.3f}".replace(".", mark)] for value in values)]
    try:
        numbers = read(tmp_path_factory.getbasetemp(), "\n".join(map(separator.join, rows)))[2]
    except UserError as error:
        assert separator != "," and "thousands" in str(error)
    else:
        np.testing.assert_allclose(numbers, values, atol=1e-3)


def test_short_rows_under_a_very_wide_header_take_little_memory(tmp_path):
    tracemalloc.start()
    try:
        assert len(read(tmp_path, "time_s,item,mbps" + ",x" * 20_000 + "\n" + "0,a,1\n" * 600)[2]) == 600
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()
