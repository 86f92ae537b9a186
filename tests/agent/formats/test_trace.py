import csv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.errors import UserError
from agent.formats.trace import TraceRow, TraceWriter, read_trace
from radio_backends.contract import Rat

SAMPLE = Path(__file__).parents[2] / "formats" / "trace.csv"


def read(tmp_path, *rows, header="time_s,link,throughput_mbps"):
    path = tmp_path / "trace.csv"
    path.write_text("\n".join([header, *rows]))
    return read_trace(path)


def test_the_sample_opens_with_unknowns_and_gaps_kept():
    trace = read_trace(SAMPLE)
    assert (trace.links, trace.rats) == (("wlan0", "wwan0"), (Rat.WIFI, Rat.CELLULAR))
    assert trace.time_s.tolist() == [10, 11, 15]
    assert trace.present.tolist() == [[True, True], [True, True], [False, True]]
    np.testing.assert_equal(trace.throughput_mbps, [[42.5, np.nan], [0, 8], [np.nan, 9.25]])


def test_the_order_of_rows_and_repeated_rows_change_nothing(tmp_path):
    header, *rows = SAMPLE.read_text().splitlines()
    shuffled, clean = read(tmp_path, *reversed(rows), rows[0], header=header), read_trace(SAMPLE)
    for field in ("links", "rats", "time_s", "throughput_mbps", "signal_dbm", "sinr_db", "rtt_ms"):
        np.testing.assert_equal(getattr(shuffled, field), getattr(clean, field))


def test_dates_count_from_the_start_and_jitter_rounds_to_seconds(tmp_path):
    trace = read(
        tmp_path, "2024-05-01 10:00:00.6,a,1", "2024-05-01 10:00:01.4,a,2", "2024-05-01 10:00:02.7,a,3"
    )
    assert trace.time_s.tolist() == [0, 1, 2]


def test_links_can_be_marked_metered(tmp_path):
    trace = read(tmp_path, "0,a,1,TRUE", "0,b,1,no", "0,c,1,", header="time_s,link,throughput_mbps,metered")
    assert trace.metered == (True, False, None)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["0,a,1", "1,a,1", "0,a,2"], "line 2: 'a' has another throughput_mbps for this second on line 4"),
        (["0,a,-1"], "line 2: throughput_mbps '-1' is below 0"),
        (["0,ap,1", "1,ap,1", "2,AP,1"], "line 4: .*differ only in case"),
        (["0,ap,1", "1,ap,1", "2,\x1b[32map\0,1"], "line 4: .*unseen characters"),
        (["s,-,Mbit/s", "2024-03-04 10:00:00,a,1"], "line 2: time_s 's' is not a time"),
        ([f"0,link{number},1" for number in range(300)], "limit of 256"),
    ],
)
def test_a_bad_trace_is_refused(tmp_path, rows, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, *rows)


@given(st.sets(st.text("=+-@'\",;# \t\r\n\x00aé", min_size=1, max_size=5), min_size=1, max_size=5))
def test_any_link_name_is_written_as_text_and_read_back(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "recorded.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        TraceWriter(file).write(TraceRow(0, name, Rat.ETHERNET, throughput_mbps=1.234) for name in names)
    with path.open(newline="", encoding="utf-8") as file:
        assert not any(row[1].startswith(tuple("=+-@\t\r ")) for row in csv.reader(file))
    trace = read_trace(path)
    assert (set(trace.links), set(trace.rats)) == (names, {Rat.ETHERNET})
    assert (trace.throughput_mbps == 1.234).all()
