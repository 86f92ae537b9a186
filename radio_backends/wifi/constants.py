"""Numbers from linux/nl80211.h. `StaInfo.SIGNAL` is NL80211_STA_INFO_SIGNAL, and a test compares them all."""

from enum import IntEnum


class Cmd(IntEnum):
    GET_INTERFACE = 5
    GET_STATION = 17
    GET_SCAN = 32
    TRIGGER_SCAN = 33
    NEW_SCAN_RESULTS = 34
    SCAN_ABORTED = 35
    GET_SURVEY = 50
    ABORT_SCAN = 114


class Attr(IntEnum):
    IFINDEX = 3
    IFNAME = 4
    IFTYPE = 5
    MAC = 6
    STA_INFO = 21
    SCAN_FREQUENCIES = 44
    SCAN_SSIDS = 45
    BSS = 47
    SURVEY_INFO = 84


class Iftype(IntEnum):
    STATION = 2
    AP = 3


class Bss(IntEnum):
    BSSID = 1
    FREQUENCY = 2  # MHz
    CAPABILITY = 5
    INFORMATION_ELEMENTS = 6
    SIGNAL_MBM = 7  # dBm × 100
    STATUS = 9
    SEEN_MS_AGO = 10


class BssStatus(IntEnum):
    ASSOCIATED = 1


class StaInfo(IntEnum):
    SIGNAL = 7  # dBm, signed although the header says u8
    TX_BITRATE = 8
    TX_PACKETS = 10
    TX_RETRIES = 11
    SIGNAL_AVG = 13
    RX_BITRATE = 14


class RateInfo(IntEnum):
    BITRATE32 = 5  # 100 kbit/s


class SurveyInfo(IntEnum):
    NOISE = 2  # dBm, signed
    IN_USE = 3
    TIME = 4  # ms
    TIME_BUSY = 5
