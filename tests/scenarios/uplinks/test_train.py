import os
import resource
from contextlib import ExitStack
from ipaddress import ip_address

from controller.lab.uplinks import SITE
from radio_backends.netlink.routes import Hop
from radio_backends.netlink.topology import Way
from radio_backends.netlink.train import send_train


def test_a_process_with_over_a_thousand_open_files_can_gauge_a_link(scene):
    way = Way("eth1", Hop(0), (ip_address(scene.second.address),), None)
    with ExitStack() as stack:
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        for _ in range(1024):
            stack.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        train = scene.device.call(lambda: send_train(way, ip_address(SITE), 200, 50, patience_s=30))
    assert train.sent == len(train.arrivals_s) == 200
