import socket

from controller.lab.hosts import Lab, wire
from radio_backends.wifi.gateway import ask_for_gateway_again
from tests.support import needs


@needs("ip", root=True)
def test_a_lost_arp_request_is_repeated_and_the_waiting_packet_arrives():
    with Lab() as lab:
        device, gateway = lab.host("device"), lab.host("gateway")
        wire(device, "wlan0", gateway, "lan")
        device.ip("address add 10.99.0.2/24 dev wlan0")
        device.sysctl("ipv4/neigh/wlan0/retrans_time_ms", 600_000)
        sender, receiver = (
            host.call(lambda: socket.socket(type=socket.SOCK_DGRAM)) for host in (device, gateway)
        )
        with sender, receiver:
            receiver.bind(("", 9))
            receiver.settimeout(30)
            sender.sendto(b"waiting", ("10.99.0.1", 9))  # nobody has that address yet
            gateway.ip("address add 10.99.0.1/24 dev lan")
            device.call(lambda: ask_for_gateway_again(socket.if_nametoindex("wlan0"), "10.99.0.1"))
            assert receiver.recv(9) == b"waiting"
